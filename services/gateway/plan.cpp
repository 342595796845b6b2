#include "gateway/plan.hpp"

#include <algorithm>
#include <cstring>

#include "common/elements.hpp"
#include "common/names.hpp"
#include "gateway/status_error.hpp"

namespace farside::services {
namespace {

using detail::Verb;

static_assert(static_cast<int>(detail::ElementType::kBool) == v1::ELEMENT_TYPE_BOOL);
static_assert(static_cast<int>(detail::AtomicOp::kCompareSwap) + v1::ATOMIC_OPERATION_LOAD ==
              v1::ATOMIC_OPERATION_COMPARE_SWAP);
static_assert(static_cast<int>(Combine::kReplace) + v1::COMBINE_SUM == v1::COMBINE_REPLACE);

bool is_segment(const v1::Exposure& exposure) { return exposure.shape().empty(); }

/// Whether the caller says what the bytes are.
bool is_untyped(const v1::Exposure& exposure) {
  return is_segment(exposure) && exposure.type() == v1::ELEMENT_TYPE_OPAQUE;
}

Axis axis_of(const ResolvedExposure& target, int dimension, const v1::Range& range) {
  if (range.count() < 0) refuse_argument("the count in dimension ", dimension, " is negative");
  const std::int64_t extent = target.exposure().shape(dimension);
  if (range.count() == 0) return {};
  const Axis axis{range.start(), range.count(),
                  range.step() == 0 || range.count() == 1 ? 1 : range.step()};
  std::int64_t last = 0;
  if (__builtin_mul_overflow(axis.count - 1, axis.step, &last) ||
      __builtin_add_overflow(last, axis.start, &last) || std::min(axis.start, last) < 0 ||
      std::max(axis.start, last) >= extent) {
    refuse(absl::StatusCode::kOutOfRange, axis.count, " indexes from ", axis.start, " in steps of ",
           axis.step, " are outside dimension ", dimension, " of ", target.title(),
           ", whose shape is ", shape_text(target.exposure().shape()));
  }
  return axis;
}

void select_patch(TransferPlan& plan, const v1::Region& region) {
  const v1::Exposure& exposure = plan.target->exposure();
  if (region.has_bytes() || region.ranges_size() > exposure.shape_size()) {
    refuse_argument(plan.target->title(), " is an array of shape ", shape_text(exposure.shape()),
                    "; it takes a range for each dimension, or fewer");
  }
  plan.selection = {.dimensions = static_cast<std::size_t>(exposure.shape_size()),
                    .element_bytes = exposure.element_bytes()};
  for (int at = 0; at < exposure.shape_size(); ++at) {
    plan.selection.axes.at(at) = at < region.ranges_size()
                                     ? axis_of(*plan.target, at, region.ranges(at))
                                     : Axis{0, exposure.shape(at)};
  }
}

void select_bytes(TransferPlan& plan, const v1::Region& region, std::uint64_t unit) {
  const ResolvedExposure& target = *plan.target;
  if (!region.has_bytes() || !region.ranges().empty()) {
    refuse_argument(target.title(), " is a segment; it takes a rank's bytes, and no ranges");
  }
  plan.owner = target.owner_with(region.bytes().rank());
  const std::uint64_t size = target.exposure().owners(*plan.owner).bytes();
  const std::uint64_t offset = region.bytes().offset();
  const std::uint64_t length = region.bytes().length();
  if (offset > size || length > size - offset) {
    refuse(absl::StatusCode::kOutOfRange, length, " bytes at offset ", offset, " are outside rank ",
           region.bytes().rank(), "'s ", size, " bytes of ", target.title());
  }
  if (offset % unit != 0 || length % unit != 0) {
    refuse_argument(length, " bytes at offset ", offset, " are not whole elements of ", unit,
                    " bytes");
  }
  plan.selection.element_bytes = unit;
  plan.selection.axes[0] = {static_cast<std::int64_t>(offset / unit),
                            static_cast<std::int64_t>(length / unit)};
}

/// `unit` is the size of a segment's elements for this call.
TransferPlan select(std::shared_ptr<const ResolvedExposure> target, const v1::Region& region,
                    Verb verb, std::uint64_t unit) {
  TransferPlan plan{std::move(target)};
  is_segment(plan.target->exposure()) ? select_bytes(plan, region, unit)
                                      : select_patch(plan, region);
  plan.action = {.verb = verb,
                 .element_bytes = static_cast<std::uint32_t>(plan.selection.element_bytes)};
  return plan;
}

void require_writable(const ResolvedExposure& target) {
  if (target.exposure().writable()) return;
  refuse(absl::StatusCode::kPermissionDenied, target.title(), " is exposed read-only");
}

void check_shape(const Selection& selection, const v1::Update& update) {
  std::vector<std::int64_t> wanted;
  wanted.reserve(selection.dimensions);
  for (std::size_t at = 0; at < selection.dimensions; ++at) {
    wanted.push_back(selection.axes[at].count);
  }
  if (update.shape().empty() || squeezed(update.shape()) == squeezed(wanted)) return;
  refuse_argument("the data has the shape ", shape_text(update.shape()), ", and its region ",
                  shape_text(wanted));
}

void set_accumulation(detail::Action& action, const v1::Update& update) {
  const auto type = number_type_of(static_cast<detail::ElementType>(update.type()));
  if (!type) refuse_argument("elements of type ", type_name(update.type()), " cannot be combined");
  if (!v1::Combine_IsValid(update.combine())) refuse_argument("the way to combine is unknown");
  action.type = *type;
  action.combine = static_cast<Combine>(std::max(update.combine(), v1::COMBINE_SUM) - 1);
  if (*type >= detail::NumberType::kComplexFloat &&
      (action.combine == Combine::kMin || action.combine == Combine::kMax)) {
    refuse_argument("complex numbers have no min or max");
  }
  if (update.scale().empty()) return;
  if (action.combine != Combine::kSum || update.scale().size() != action.element_bytes) {
    refuse_argument("only a sum takes a scale, which is one element of ", action.element_bytes,
                    " bytes");
  }
  action.scaled = 1;
  std::memcpy(action.scale.data(), update.scale().data(), action.element_bytes);
}

}  // namespace

TransferPlan plan_get(std::shared_ptr<const ResolvedExposure> target, const v1::Region& region) {
  return select(std::move(target), region, Verb::kGet, 1);
}

TransferPlan plan_write(std::shared_ptr<const ResolvedExposure> target, Verb verb,
                        const v1::Update& update) {
  const v1::Exposure& exposure = target->exposure();
  require_writable(*target);
  const bool plain_bytes = is_segment(exposure) && update.type() == v1::ELEMENT_TYPE_UNSPECIFIED;
  if (!v1::ElementType_IsValid(update.type()) ||
      (update.type() != exposure.type() && !plain_bytes && !is_untyped(exposure))) {
    refuse_argument("the data's type is ", type_name(update.type()), ", and that of ",
                    target->title(), " is ", type_name(exposure.type()));
  }
  const std::uint64_t unit = update.type() == v1::ELEMENT_TYPE_OPAQUE ? exposure.element_bytes()
                                                                      : type_bytes(update.type());
  TransferPlan plan = select(std::move(target), update.region(), verb, unit);
  check_shape(plan.selection, update);
  if (verb != Verb::kPut) set_accumulation(plan.action, update);
  return plan;
}

AtomicPlan plan_atomic(std::shared_ptr<const ResolvedExposure> target,
                       const v1::AtomicRequest& request) {
  const v1::Exposure& exposure = target->exposure();
  if (request.operation() == v1::ATOMIC_OPERATION_UNSPECIFIED ||
      !v1::AtomicOperation_IsValid(request.operation())) {
    refuse_argument("the atomic operation is missing or unknown");
  }
  if (request.operation() != v1::ATOMIC_OPERATION_LOAD) require_writable(*target);
  const v1::ElementType type = !is_untyped(exposure)                    ? exposure.type()
                               : request.region().bytes().length() == 4 ? v1::ELEMENT_TYPE_INT32
                                                                        : v1::ELEMENT_TYPE_INT64;
  if (!is_word(static_cast<detail::ElementType>(type))) {
    refuse_argument("atomics take integers of 32 or 64 bits, and the type of ", target->title(),
                    " is ", type_name(type));
  }
  const std::uint8_t width = type_bytes(type);
  AtomicPlan plan{select(std::move(target), request.region(), Verb::kGetAccumulate, width),
                  {.operand = static_cast<std::uint64_t>(request.operand()),
                   .expected = static_cast<std::uint64_t>(request.expected()),
                   .op = static_cast<detail::AtomicOp>(request.operation() - 1),
                   .width = width},
                  type != v1::ELEMENT_TYPE_UINT32};
  if (plan.word.selection.bytes() != width) refuse_argument("an atomic takes exactly one element");
  for (const std::int64_t number : {request.operand(), request.expected()}) {
    if (width == 4 && (number < INT32_MIN || number > UINT32_MAX)) {
      refuse(absl::StatusCode::kOutOfRange, number, " does not fit an integer of 32 bits");
    }
  }
  return plan;
}

std::string describe(const v1::Region& region) {
  std::string text = concat(quote(region.name()), " of job ", quote(region.job()));
  if (const v1::ByteRange& bytes = region.bytes(); region.has_bytes()) {
    return concat(text, ", ", bytes.length(), " bytes at ", bytes.offset(), " of rank ",
                  bytes.rank());
  }
  for (int at = 0; at < std::min<int>(region.ranges_size(), kMaxArrayDimensions); ++at) {
    const v1::Range& range = region.ranges(at);
    text += concat(at == 0 ? ", " : " x ", range.count(), " from ", range.start(),
                   range.step() == 0 || range.step() == 1 ? "" : concat(" by ", range.step()));
  }
  return text;
}

}  // namespace farside::services
