// Contiguous, strided and vector puts, gets and accumulates.

#include <cstring>

#include "compat/armci/shapes.hpp"

namespace farside::armci {
namespace {

[[gnu::flatten]] int accumulate_strided(const char* name, int type, const void* scale, End remote,
                                        End local, const int* count, int levels, const Call& call) {
  return or_die(name, [&] {
    with_accumulate(type, scale,
                    [&](const auto& move) { strided(move, remote, local, count, levels, call); });
  });
}

int accumulate_vectors(const char* name, int type, const void* scale, const armci_giov_t* vectors,
                       int count, const Call& call) {
  return or_die(name, [&] {
    with_accumulate(type, scale, [&](const auto& move) { vectored(move, vectors, count, call); });
  });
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
    const GlobalPtr<T> place = place_of<T>(process, remote);
    active->job.put(place, value);
  });
}

template <class T>
T get_value(const char* name, void* remote, int process) {
  return or_die(name, [=] {
    const GlobalPtr<T> place = place_of<T>(process, remote);
    compat::LateFence::before_get();
    return active->job.get(place);
  });
}

}  // namespace
}  // namespace farside::armci

using namespace farside;
using namespace farside::armci;

[[gnu::flatten]] int ARMCI_Put(void* src, void* dst, int bytes, int proc) {
  return or_die(__func__, [=] { contiguous(Put(), dst, src, bytes, {proc}); });
}

int ARMCI_NbPut(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { contiguous(Put(), dst, src, bytes, {proc, false, handle}); });
}

[[gnu::flatten]] int ARMCI_Get(void* src, void* dst, int bytes, int proc) {
  return or_die(__func__, [=] { contiguous(Get(), src, dst, bytes, {proc}); });
}

int ARMCI_NbGet(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { contiguous(Get(), src, dst, bytes, {proc, false, handle}); });
}

[[gnu::flatten]] int ARMCI_PutS(void* src, int src_strides[], void* dst, int dst_strides[],
                                int count[], int levels, int proc) {
  return or_die(__func__, [=] {
    strided(Put(), {dst, dst_strides}, {src, src_strides}, count, levels, {proc});
  });
}

int ARMCI_NbPutS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    strided(Put(), {dst, dst_strides}, {src, src_strides}, count, levels, {proc, false, handle});
  });
}

[[gnu::flatten]] int ARMCI_GetS(void* src, int src_strides[], void* dst, int dst_strides[],
                                int count[], int levels, int proc) {
  return or_die(__func__, [=] {
    strided(Get(), {src, src_strides}, {dst, dst_strides}, count, levels, {proc});
  });
}

int ARMCI_NbGetS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] {
    strided(Get(), {src, src_strides}, {dst, dst_strides}, count, levels, {proc, false, handle});
  });
}

int ARMCI_PutV(armci_giov_t* vectors, int count, int proc) {
  return or_die(__func__, [=] { vectored(Put(), vectors, count, {proc}); });
}

int ARMCI_NbPutV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { vectored(Put(), vectors, count, {proc, false, handle}); });
}

int ARMCI_GetV(armci_giov_t* vectors, int count, int proc) {
  return or_die(__func__, [=] { vectored(Get(), vectors, count, {proc}); });
}

int ARMCI_NbGetV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle) {
  return or_die(__func__, [=] { vectored(Get(), vectors, count, {proc, false, handle}); });
}

int ARMCI_Acc(int type, void* scale, void* src, void* dst, int bytes, int proc) {
  return accumulate_strided(__func__, type, scale, {dst, nullptr}, {src, nullptr}, &bytes, 0,
                            {proc});
}

int ARMCI_NbAcc(int type, void* scale, void* src, void* dst, int bytes, int proc,
                armci_hdl_t* handle) {
  return accumulate_strided(__func__, type, scale, {dst, nullptr}, {src, nullptr}, &bytes, 0,
                            {proc, false, handle});
}

int ARMCI_AccS(int type, void* scale, void* src, int src_strides[], void* dst, int dst_strides[],
               int count[], int levels, int proc) {
  return accumulate_strided(__func__, type, scale, {dst, dst_strides}, {src, src_strides}, count,
                            levels, {proc});
}

int ARMCI_NbAccS(int type, void* scale, void* src, int src_strides[], void* dst, int dst_strides[],
                 int count[], int levels, int proc, armci_hdl_t* handle) {
  return accumulate_strided(__func__, type, scale, {dst, dst_strides}, {src, src_strides}, count,
                            levels, {proc, false, handle});
}

int ARMCI_AccV(int type, void* scale, armci_giov_t* vectors, int count, int proc) {
  return accumulate_vectors(__func__, type, scale, vectors, count, {proc});
}

int ARMCI_NbAccV(int type, void* scale, armci_giov_t* vectors, int count, int proc,
                 armci_hdl_t* handle) {
  return accumulate_vectors(__func__, type, scale, vectors, count, {proc, false, handle});
}

int ARMCI_Put_flag(void* src, void* dst, int bytes, int* flag, int value, int proc) {
  return or_die(__func__, [=] {
    const GlobalPtr<int> signal = place_of<int>(proc, flag);
    const auto place =
        bytes == 0 ? signal.as<std::byte>() : place_of(proc, dst, checked_count(bytes));
    active->job.put_signal(place, buffer_at<Put>(src, bytes), signal, value);
  });
}

int ARMCI_PutS_flag(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                    int levels, int* flag, int value, int proc) {
  return or_die(__func__, [=] {
    const GlobalPtr<int> signal = place_of<int>(proc, flag);
    strided(Put(), {dst, dst_strides}, {src, src_strides}, count, levels, {proc});
    active->job.flush(proc);
    active->job.atomic_store(signal, value);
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
