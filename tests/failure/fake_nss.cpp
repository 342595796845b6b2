// The NSS module `fake`. It alone knows the name `only-in-nss`, as 127.0.0.1.

#include <netdb.h>
#include <netinet/in.h>
#include <nss.h>

#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): NSS prescribes the name.
extern "C" nss_status _nss_fake_gethostbyname4_r(const char* name, gaih_addrtuple** found,
                                                 char* buffer, size_t /*length*/, int* /*error*/,
                                                 int* host_error, int32_t* /*ttl*/) {
  if (std::string_view(name) != "only-in-nss") {
    *host_error = HOST_NOT_FOUND;
    return NSS_STATUS_NOTFOUND;
  }
  if (*found == nullptr) *found = reinterpret_cast<gaih_addrtuple*>(buffer);
  **found = {.family = AF_INET, .addr = {htonl(INADDR_LOOPBACK)}};
  return NSS_STATUS_SUCCESS;
}
