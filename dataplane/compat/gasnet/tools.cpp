// The tools for time, locks, the system and bytes.

#include <gasnet_tools.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace {

template <class Clock>
std::uint64_t nanoseconds_on() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

constexpr int kClockReadings = 1000;

pthread_rwlock_t* rwlock_in(gasnett_rwlock_t* storage) {
  static_assert(sizeof(gasnett_rwlock_t) >= sizeof(pthread_rwlock_t));
  return reinterpret_cast<pthread_rwlock_t*>(storage);
}

}  // namespace

gasnett_tick_t gasnett_ticks_now() { return nanoseconds_on<std::chrono::steady_clock>(); }

uint64_t gasnett_gettimeofday_us() { return nanoseconds_on<std::chrono::system_clock>() / 1000; }

double gasnett_tick_granularityus() {
  gasnett_tick_t least = GASNETT_TICK_MAX;
  for (int reading = 0; reading < kClockReadings; ++reading) {
    const gasnett_tick_t first = gasnett_ticks_now();
    gasnett_tick_t next = first;
    while (next == first) next = gasnett_ticks_now();
    least = std::min(least, next - first);
  }
  return static_cast<double>(least) / 1000;
}

double gasnett_tick_overheadus() {
  const gasnett_tick_t first = gasnett_ticks_now();
  for (int reading = 1; reading < kClockReadings; ++reading) gasnett_ticks_now();
  return static_cast<double>(gasnett_ticks_now() - first) / kClockReadings / 1000;
}

int gasnett_nsleep(uint64_t nanoseconds) {
  const timespec span{static_cast<time_t>(nanoseconds / 1'000'000'000),
                      static_cast<long>(nanoseconds % 1'000'000'000)};
  return nanoseconds == 0 ? 0 : nanosleep(&span, nullptr);
}

void gasnett_rwlock_init(gasnett_rwlock_t* lock) {
  farside_gasnet_check(pthread_rwlock_init(rwlock_in(lock), nullptr), __func__);
}

void gasnett_rwlock_destroy(gasnett_rwlock_t* lock) {
  farside_gasnet_check(pthread_rwlock_destroy(rwlock_in(lock)), __func__);
}

void gasnett_rwlock_rdlock(gasnett_rwlock_t* lock) {
  farside_gasnet_check(pthread_rwlock_rdlock(rwlock_in(lock)), __func__);
}

void gasnett_rwlock_wrlock(gasnett_rwlock_t* lock) {
  farside_gasnet_check(pthread_rwlock_wrlock(rwlock_in(lock)), __func__);
}

void gasnett_rwlock_unlock(gasnett_rwlock_t* lock) {
  farside_gasnet_check(pthread_rwlock_unlock(rwlock_in(lock)), __func__);
}

int gasnett_rwlock_tryrdlock(gasnett_rwlock_t* lock) {
  return pthread_rwlock_tryrdlock(rwlock_in(lock));
}

int gasnett_rwlock_trywrlock(gasnett_rwlock_t* lock) {
  return pthread_rwlock_trywrlock(rwlock_in(lock));
}

const char* gasnett_gethostname() {
  static const auto kName = [] {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return name;
  }();
  return kName.data();
}

int gasnett_cpu_count() { return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)); }

uint64_t gasnett_getPhysMemSz(int /*failure_is_fatal*/) {
  return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

const char* gasnett_exe_name() {
  static const auto& path = *new std::string(std::filesystem::read_symlink("/proc/self/exe"));
  return path.c_str();
}

int gasnett_set_affinity(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(static_cast<unsigned>(cpu) % gasnett_cpu_count(), &only);
  // It is an attempt: the job's cpuset may not have that processor.
  return sched_setaffinity(0, sizeof only, &only);
}

void gasnett_flush_streams() { std::fflush(nullptr); }

void gasnett_close_streams() {
  for (FILE* stream : {stdin, stdout, stderr}) std::fclose(stream);
}

int gasnett_maximize_rlimit(int resource, const char* name) {
  const std::string variable = std::string("GASNET_MAXIMIZE_") + name;
  if (gasnett_getenv_yesno_withdefault(variable.c_str(), 1) == 0) return 1;
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return 0;
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(resource, &limit) == 0 ? 1 : 0;
}

int gasnett_maximize_rlimits() {
  return gasnett_maximize_rlimit(RLIMIT_CPU, "RLIMIT_CPU") &
         gasnett_maximize_rlimit(RLIMIT_DATA, "RLIMIT_DATA") &
         gasnett_maximize_rlimit(RLIMIT_RSS, "RLIMIT_RSS") &
         gasnett_maximize_rlimit(RLIMIT_STACK, "RLIMIT_STACK") &
         gasnett_maximize_rlimit(RLIMIT_AS, "RLIMIT_AS");
}

void* gasnett_mmap(uintptr_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  farside_gasnet_check(pages == MAP_FAILED ? errno : 0, __func__);
  return pages;
}

gasnett_sighandlerfn_t gasnett_reghandler(int signal_number, gasnett_sighandlerfn_t handler) {
  const gasnett_sighandlerfn_t earlier = signal(signal_number, handler);
  farside_gasnet_check(earlier == SIG_ERR ? errno : 0, __func__);
  return earlier;
}

uint64_t gasnett_checksum(const void* bytes, int count) {
  return std::hash<std::string_view>()(
      {static_cast<const char*>(bytes), static_cast<std::size_t>(std::max(count, 0))});
}

size_t gasnett_count0s(const void* bytes, size_t count) {
  return std::count(static_cast<const char*>(bytes), static_cast<const char*>(bytes) + count, 0);
}

size_t gasnett_count0s_copy(void* to, const void* from, size_t count) {
  return gasnett_count0s(memcpy(to, from, count), count);
}

int gasnett_count0s_uint32_t(uint32_t value) {
  return static_cast<int>(gasnett_count0s(&value, sizeof value));
}

int gasnett_count0s_uint64_t(uint64_t value) {
  return static_cast<int>(gasnett_count0s(&value, sizeof value));
}
