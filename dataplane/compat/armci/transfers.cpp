// Contiguous, strided and vector puts, gets and accumulates.

#include <cstring>

#include <complex>

#include "compat/armci/shapes.hpp"

namespace farside::armci {
namespace {

constexpr core::Action kPut{.verb = core::Verb::kPut, .element_bytes = 1};

core::Action get() {
  core::LateFence::before_get();
  return {.verb = core::Verb::kGet, .element_bytes = 1};
}

template <Number T>
core::Action accumulate_as(const void* scale) {
  Accumulation<T> how;
  std::memcpy(static_cast<void*>(&how.scale), scale, sizeof(T));
  return detail::accumulate_of<T>({}, how).action;
}

core::Action accumulate(int type, const void* scale) {
  switch (type) {
    case ARMCI_ACC_INT: return accumulate_as<int>(scale);
    case ARMCI_ACC_LNG: return accumulate_as<long>(scale);
    case ARMCI_ACC_FLT: return accumulate_as<float>(scale);
    case ARMCI_ACC_DBL: return accumulate_as<double>(scale);
    case ARMCI_ACC_CPL: return accumulate_as<std::complex<float>>(scale);
    case ARMCI_ACC_DCP: return accumulate_as<std::complex<double>>(scale);
    default: throw_error(ErrorCode::kInvalidArgument, type, " is no type that can be accumulated");
  }
}

/// Calls `copy(row, bytes)` for each row, in order.
template <class Copy>
void for_each_row(End end, const int* count, int levels, const Copy& copy) {
  if (checked_count(levels) == 0) return copy(end.address, checked_count(count[0]));
  for (int index = 0; index < count[levels]; ++index) {
    for_each_row(end.at(levels - 1, index), count, levels - 1, copy);
  }
}

template <class T>
int put_value(const char* name, T value, void* remote, int process) {
  return or_die(name, [=] {
    return core::put(place_of(process, remote, sizeof value), &value, sizeof value,
                     core::Completion::kBlocking)
        .status;
  });
}

template <class T>
T get_value(const char* name, void* remote, int process) {
  T value{};
  or_die(name, [&] { return contiguous(remote, &value, sizeof value, {get(), process}); });
  return value;
}

}  // namespace
}  // namespace farside::armci

using namespace farside;
using namespace farside::armci;

[[gnu::flatten]] int ARMCI_Put(void* src, void* dst, int bytes, int proc) {
  return or_die(__func__, [=] { return contiguous(dst, src, bytes, {kPut, proc}); });
}

int ARMCI_NbPut(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { return contiguous(dst, src, bytes, {kPut, proc, false, handle}); });
}

[[gnu::flatten]] int ARMCI_Get(void* src, void* dst, int bytes, int proc) {
  return or_die(__func__, [=] { return contiguous(src, dst, bytes, {get(), proc}); });
}

int ARMCI_NbGet(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return contiguous(src, dst, bytes, {get(), proc, false, handle});
  });
}

[[gnu::flatten]] int ARMCI_PutS(void* src, int src_strides[], void* dst, int dst_strides[],
                                int count[], int levels, int proc) {
  return or_die(__func__, [=] {
    return strided({dst, dst_strides}, {src, src_strides}, count, levels, {kPut, proc});
  });
}

int ARMCI_NbPutS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return strided({dst, dst_strides}, {src, src_strides}, count, levels,
                   {kPut, proc, false, handle});
  });
}

[[gnu::flatten]] int ARMCI_GetS(void* src, int src_strides[], void* dst, int dst_strides[],
                                int count[], int levels, int proc) {
  return or_die(__func__, [=] {
    return strided({src, src_strides}, {dst, dst_strides}, count, levels, {get(), proc});
  });
}

int ARMCI_NbGetS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return strided({src, src_strides}, {dst, dst_strides}, count, levels,
                   {get(), proc, false, handle});
  });
}

int ARMCI_PutV(armci_giov_t* vectors, int count, int proc) {
  return or_die(__func__, [=] { return vectored(vectors, count, {kPut, proc}); });
}

int ARMCI_NbPutV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { return vectored(vectors, count, {kPut, proc, false, handle}); });
}

int ARMCI_GetV(armci_giov_t* vectors, int count, int proc) {
  return or_die(__func__, [=] { return vectored(vectors, count, {get(), proc}); });
}

int ARMCI_NbGetV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { return vectored(vectors, count, {get(), proc, false, handle}); });
}

[[gnu::flatten]] int ARMCI_Acc(int type, void* scale, void* src, void* dst, int bytes, int proc) {
  return or_die(__func__, [=] {
    return contiguous(dst, src, bytes, {accumulate(type, scale), proc});
  });
}

int ARMCI_NbAcc(int type, void* scale, void* src, void* dst, int bytes, int proc,
                armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return contiguous(dst, src, bytes, {accumulate(type, scale), proc, false, handle});
  });
}

[[gnu::flatten]] int ARMCI_AccS(int type, void* scale, void* src, int src_strides[], void* dst,
                                int dst_strides[], int count[], int levels, int proc) {
  return or_die(__func__, [=] {
    return strided({dst, dst_strides}, {src, src_strides}, count, levels,
                   {accumulate(type, scale), proc});
  });
}

[[gnu::flatten]] int ARMCI_NbAccS(int type, void* scale, void* src, int src_strides[], void* dst,
                                  int dst_strides[], int count[], int levels, int proc,
                                  armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return strided({dst, dst_strides}, {src, src_strides}, count, levels,
                   {accumulate(type, scale), proc, false, handle});
  });
}

int ARMCI_AccV(int type, void* scale, armci_giov_t* vectors, int count, int proc) {
  return or_die(__func__, [=] {
    return vectored(vectors, count, {accumulate(type, scale), proc});
  });
}

int ARMCI_NbAccV(int type, void* scale, armci_giov_t* vectors, int count, int proc,
                 armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    return vectored(vectors, count, {accumulate(type, scale), proc, false, handle});
  });
}

int ARMCI_Put_flag(void* src, void* dst, int bytes, int* flag, int value, int proc) {
  return or_die(__func__, [=] {
    const core::Place signal = place_of(proc, flag, sizeof *flag);
    return core::put_signal(
        bytes == 0 ? signal : place_of(proc, dst, checked_count(bytes)), src, bytes, signal,
        {static_cast<std::uint64_t>(value), 0, core::AtomicOp::kSwap, sizeof value});
  });
}

int ARMCI_PutS_flag(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                    int levels, int* flag, int value, int proc) {
  return or_die(__func__, [=] {
    const core::Place signal = place_of(proc, flag, sizeof *flag);
    strided({dst, dst_strides}, {src, src_strides}, count, levels, {kPut, proc}).or_throw();
    core::flush(proc).or_throw();
    return core::atomic<core::AtomicOp::kSwap, int>(signal, value, 0, nullptr,
                                                    core::Completion::kImplicit)
        .status;
  });
}

// A value is copied out at once, so there is nothing for a handle to wait for.
#define FARSIDE_ARMCI_VALUE_CALLS(Name, Type)                                 \
  int ARMCI_PutValue##Name(Type value, void* dst, int proc) {                 \
    return put_value(__func__, value, dst, proc);                             \
  }                                                                           \
  int ARMCI_NbPutValue##Name(Type value, void* dst, int proc, armci_hdl_t*) { \
    return put_value(__func__, value, dst, proc);                             \
  }                                                                           \
  Type ARMCI_GetValue##Name(void* src, int proc) { return get_value<Type>(__func__, src, proc); }
FARSIDE_ARMCI_VALUE_CALLS(Int, int)
FARSIDE_ARMCI_VALUE_CALLS(Long, long)
FARSIDE_ARMCI_VALUE_CALLS(Float, float)
FARSIDE_ARMCI_VALUE_CALLS(Double, double)

void armci_write_strided(void* strided, int levels, int strides[], int count[], char* dense) {
  or_die(__func__, [&] {
    for_each_row({strided, strides}, count, levels, [&](const std::byte* row, std::size_t bytes) {
      std::memcpy(std::exchange(dense, dense + bytes), row, bytes);
    });
  });
}

void armci_read_strided(void* strided, int levels, int strides[], int count[], char* dense) {
  or_die(__func__, [&] {
    for_each_row({strided, strides}, count, levels, [&](std::byte* row, std::size_t bytes) {
      std::memcpy(row, std::exchange(dense, dense + bytes), bytes);
    });
  });
}

FARSIDE_ARMCI_TRANSFER_CALLS(FARSIDE_ARMCI_PROFILED)
