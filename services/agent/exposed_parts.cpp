#include "agent/exposed_parts.hpp"

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

v1::Exposure exposure_of(int rank, const bootstrap::Expose& notice) {
  v1::Exposure exposure;
  exposure.set_name(notice.name);
  exposure.set_handle(notice.handle);
  exposure.set_type(static_cast<v1::ElementType>(notice.element.type));
  exposure.set_element_bytes(notice.element.bytes);
  exposure.set_npy_descr(notice.descr);
  exposure.set_writable(notice.writable);
  v1::Owner& owner = *exposure.add_owners();
  owner.set_rank(rank);
  owner.set_bytes(notice.bytes);
  for (std::size_t at = 0; at < notice.dimensions && at < notice.extents.size(); ++at) {
    exposure.add_shape(notice.extents[at].whole);
    owner.add_lower(notice.extents[at].lower);
    owner.add_upper(notice.extents[at].upper);
  }
  for (std::size_t at = 0; at < notice.opcode_count && at < notice.opcodes.size(); ++at) {
    exposure.add_opcodes(notice.opcodes[at]);
  }
  return exposure;
}

}  // namespace

Request ExposedParts::expose(int rank, const bootstrap::Expose& notice) {
  if (!notice.name.empty()) check_name("exposed", notice.name);
  if (!is_utf8(notice.descr)) fail(ErrorCode::kInvalidArgument, "a field's name is not UTF-8");
  return parts_[{rank, notice.handle}].request = make_request([&](v1::AttachRequest& request) {
           request.mutable_exposed()->set_members(notice.members);
           v1::Location& location = *request.mutable_exposed()->mutable_location();
           *location.mutable_exposure() = exposure_of(rank, notice);
           v1::GuestPort& port = *location.add_ports();
           port.set_host(notice.host);
           port.set_port(notice.port);
           port.set_reader_secret(notice.reader_secret.data(), notice.reader_secret.size());
           port.set_writer_secret(notice.writer_secret.data(), notice.writer_secret.size());
           location.set_read_key(notice.read_key);
           location.set_write_key(notice.write_key);
         });
}

Request ExposedParts::withdraw(int rank, std::uint64_t handle) {
  parts_.erase({rank, handle});
  return make_request([&](v1::AttachRequest& request) {
    request.mutable_withdrawn()->set_rank(rank);
    request.mutable_withdrawn()->set_handle(handle);
  });
}

bool ExposedParts::confirm(int rank, std::uint64_t handle) {
  const auto found = parts_.find({rank, handle});
  return found != parts_.end() && !std::exchange(found->second.confirmed, true);
}

std::vector<Request> ExposedParts::restate() const {
  std::vector<Request> requests;
  requests.reserve(parts_.size());
  for (const auto& [id, entry] : parts_) requests.push_back(entry.request);
  return requests;
}

}  // namespace farside::services
