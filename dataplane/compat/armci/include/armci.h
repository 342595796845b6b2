/* The ARMCI interface on Farside, with the types, constants and symbols of ARMCI-MPI 0.3.1. For C99
 * and C++.
 *
 * A process is named by its rank in ARMCI's world group. A remote address is one that ARMCI_Malloc
 * gave for that process, or lies in that allocation; only its owner may dereference it. Every error
 * prints its reason and aborts the MPI job, so calls return 0 unless they say otherwise. */
#ifndef FARSIDE_ARMCI_H
#define FARSIDE_ARMCI_H

#include <mpi.h>

/* Programs test this to learn that a group has a `comm`, and that ARMCI_Access_begin exists. */
#define ARMCI_MPI 3
#define ARMCI_FARSIDE 1

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Starting and ending ----
 * Collective, and between MPI_Init and MPI_Finalize. Pairs of Init and Finalize may nest and
 * repeat, over the same processes. The Farside job lasts from the first Init until MPI_Finalize. */

int ARMCI_Init(void);
int ARMCI_Init_args(int* argc, char*** argv);
/* With MPI_THREAD_MULTIPLE, several threads may call at once. */
int ARMCI_Init_thread(int thread_level);
int ARMCI_Init_thread_comm(int thread_level, MPI_Comm comm);
/* Returns 1, which is what Global Arrays takes for success. */
int ARMCI_Init_mpi_comm(MPI_Comm comm);
int ARMCI_Initialized(void);
int ARMCI_Finalize(void);

/* Does nothing, since nothing outlives the processes. */
void ARMCI_Cleanup(void);
/* Aborts the MPI job with `code`, or with 1 where that would look like success. */
__attribute__((noreturn)) void ARMCI_Error(const char* message, int code);

/* ---- Groups ---- */

/* May be copied. Outside the group `comm` is MPI_COMM_NULL, `rank` is -1 and `size` is 0. */
typedef struct {
  MPI_Comm comm;
  MPI_Comm noncoll_pgroup_comm; /* unused */
  int* grp_to_abs;
  int* abs_to_grp; /* unused */
  int rank;
  int size;
} ARMCI_Group;

/* Collective over the processes listed; others may call too. The list is in the ranks of the
 * default group, or of `parent`. */
void ARMCI_Group_create(int size, int* ranks, ARMCI_Group* made);
void ARMCI_Group_create_child(int size, int* ranks, ARMCI_Group* made, ARMCI_Group* parent);
/* Collective over the group. Frees what it still has allocated. */
void ARMCI_Group_free(ARMCI_Group* group);

/* Returns 1 outside the group. */
int ARMCI_Group_rank(ARMCI_Group* group, int* rank);
void ARMCI_Group_size(ARMCI_Group* group, int* size);
int ARMCI_Absolute_id(ARMCI_Group* group, int group_rank);

void ARMCI_Group_set_default(ARMCI_Group* group);
void ARMCI_Group_get_default(ARMCI_Group* group);
void ARMCI_Group_get_world(ARMCI_Group* group);

/* ---- Memory ---- */

typedef long armci_size_t;

/* Collective over the world, or over `group`. Stores each member's address by its rank there, and
 * NULL for one that asked for no bytes, which is then what that one frees. `device` is ignored. */
int ARMCI_Malloc(void** addresses, armci_size_t bytes);
int ARMCI_Malloc_group(void** addresses, armci_size_t bytes, ARMCI_Group* group);
int ARMCI_Malloc_memdev(void** addresses, armci_size_t bytes, const char* device);
int ARMCI_Malloc_group_memdev(void** addresses, armci_size_t bytes, ARMCI_Group* group,
                              const char* device);
int ARMCI_Free(void* address);
int ARMCI_Free_group(void* address, ARMCI_Group* group);
int ARMCI_Free_memdev(void* address);

/* Any memory will do as the local side of a transfer. */
void* ARMCI_Malloc_local(armci_size_t bytes);
int ARMCI_Free_local(void* address);

/* Around a process's loads and stores in its own part. They are only memory fences. */
void ARMCI_Access_begin(void* address);
void ARMCI_Access_end(void* address);

void ARMCI_Copy(void* src, void* dst, int bytes);

/* ---- Transfers ----
 * On return from a put or an accumulate its source may be reused; a fence makes it visible. An
 * accumulate adds `*scale` times the source, atomically against other accumulates. */

enum ARMCI_Acc_e {
  ARMCI_ACC_INT,
  ARMCI_ACC_LNG,
  ARMCI_ACC_FLT,
  ARMCI_ACC_DBL,
  ARMCI_ACC_CPL, /* complex float */
  ARMCI_ACC_DCP  /* complex double */
};

int ARMCI_Put(void* src, void* dst, int bytes, int proc);
int ARMCI_Get(void* src, void* dst, int bytes, int proc);
int ARMCI_Acc(int type, void* scale, void* src, void* dst, int bytes, int proc);

/* `count[0]` is the bytes of a row. Level i repeats what is below it `count[i + 1]` times,
 * `strides[i]` bytes apart. */
int ARMCI_PutS(void* src, int src_strides[], void* dst, int dst_strides[], int count[], int levels,
               int proc);
int ARMCI_GetS(void* src, int src_strides[], void* dst, int dst_strides[], int count[], int levels,
               int proc);
int ARMCI_AccS(int type, void* scale, void* src, int src_strides[], void* dst, int dst_strides[],
               int count[], int levels, int proc);

/* Local copies from a strided layout to a dense buffer, and back. */
void armci_write_strided(void* strided, int levels, int strides[], int count[], char* dense);
void armci_read_strided(void* strided, int levels, int strides[], int count[], char* dense);

/* `ptr_array_len` pieces of `bytes` each. */
typedef struct {
  void** src_ptr_array;
  void** dst_ptr_array;
  int bytes;
  int ptr_array_len;
} armci_giov_t;

int ARMCI_PutV(armci_giov_t* vectors, int count, int proc);
int ARMCI_GetV(armci_giov_t* vectors, int count, int proc);
int ARMCI_AccV(int type, void* scale, armci_giov_t* vectors, int count, int proc);

/* Whoever sees `value` in `proc`'s `flag` sees the data too. */
int ARMCI_Put_flag(void* src, void* dst, int bytes, int* flag, int value, int proc);
int ARMCI_PutS_flag(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                    int levels, int* flag, int value, int proc);

int ARMCI_PutValueInt(int value, void* dst, int proc);
int ARMCI_PutValueLong(long value, void* dst, int proc);
int ARMCI_PutValueFloat(float value, void* dst, int proc);
int ARMCI_PutValueDouble(double value, void* dst, int proc);
int ARMCI_GetValueInt(void* src, int proc);
long ARMCI_GetValueLong(void* src, int proc);
float ARMCI_GetValueFloat(void* src, int proc);
double ARMCI_GetValueDouble(void* src, int proc);

/* ---- Transfers that do not block ----
 * They borrow the local buffer until a wait for their handle, which may be NULL, for their process
 * or for all. Any handle may be given to many operations, as an aggregate one is. */

typedef struct armci_hdl_s {
  int farside_opaque[2];
} armci_hdl_t;

void ARMCI_INIT_HANDLE(armci_hdl_t* handle);
void ARMCI_SET_AGGREGATE_HANDLE(armci_hdl_t* handle);
void ARMCI_UNSET_AGGREGATE_HANDLE(armci_hdl_t* handle);

int ARMCI_NbPut(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle);
int ARMCI_NbGet(void* src, void* dst, int bytes, int proc, armci_hdl_t* handle);
int ARMCI_NbAcc(int type, void* scale, void* src, void* dst, int bytes, int proc,
                armci_hdl_t* handle);
int ARMCI_NbPutS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle);
int ARMCI_NbGetS(void* src, int src_strides[], void* dst, int dst_strides[], int count[],
                 int levels, int proc, armci_hdl_t* handle);
int ARMCI_NbAccS(int type, void* scale, void* src, int src_strides[], void* dst, int dst_strides[],
                 int count[], int levels, int proc, armci_hdl_t* handle);
int ARMCI_NbPutV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle);
int ARMCI_NbGetV(armci_giov_t* vectors, int count, int proc, armci_hdl_t* handle);
int ARMCI_NbAccV(int type, void* scale, armci_giov_t* vectors, int count, int proc,
                 armci_hdl_t* handle);
int ARMCI_NbPutValueInt(int value, void* dst, int proc, armci_hdl_t* handle);
int ARMCI_NbPutValueLong(long value, void* dst, int proc, armci_hdl_t* handle);
int ARMCI_NbPutValueFloat(float value, void* dst, int proc, armci_hdl_t* handle);
int ARMCI_NbPutValueDouble(double value, void* dst, int proc, armci_hdl_t* handle);

int ARMCI_Wait(armci_hdl_t* handle);
/* Returns 0 if a wait would return at once, and otherwise 1. */
int ARMCI_Test(armci_hdl_t* handle);
int ARMCI_WaitProc(int proc);
int ARMCI_WaitAll(void);

/* ---- Synchronisation ---- */

/* On return this process's earlier operations on `proc`, or on all, are complete and visible. */
void ARMCI_Fence(int proc);
void ARMCI_AllFence(void);
/* ARMCI_AllFence, and a barrier of the world. */
void ARMCI_Barrier(void);

/* Adds `value` to the int or long at `remote`, or stores `*local` there. `*local` gets what it
 * held. */
enum ARMCI_Rmw_e { ARMCI_FETCH_AND_ADD, ARMCI_FETCH_AND_ADD_LONG, ARMCI_SWAP, ARMCI_SWAP_LONG };
int ARMCI_Rmw(int op, void* local, void* remote, int value, int proc);

/* Collective: `count` mutexes that live on this process. An unlock fences first. */
int ARMCI_Create_mutexes(int count);
int ARMCI_Destroy_mutexes(void);
void ARMCI_Lock(int mutex, int proc);
void ARMCI_Unlock(int mutex, int proc);

/* ---- Domains ----
 * Each process is a domain of its own, as in ARMCI-MPI, because programs dereference the addresses
 * of their domain's other processes. Transfers on one host use shared memory all the same. */

enum armci_domain_e { ARMCI_DOMAIN_SMP };
typedef int armci_domain_t;

int armci_domain_count(armci_domain_t domain);
int armci_domain_nprocs(armci_domain_t domain, int id);
int armci_domain_id(armci_domain_t domain, int proc);
int armci_domain_my_id(armci_domain_t domain);
int armci_domain_same_id(armci_domain_t domain, int proc);
int armci_domain_glob_proc_id(armci_domain_t domain, int id, int local_proc);
int ARMCI_Same_node(int proc);
int ARMCI_Uses_shm(void);
int ARMCI_Uses_shm_grp(ARMCI_Group* group);
/* Does nothing; an allocation is checked against the host's and the cgroup's free memory. */
void ARMCI_Set_shm_limit(unsigned long bytes);

/* ---- Profiling ----
 * A tool may define ARMCI_Put and call PARMCI_Put from it, and so on for these. */

/* clang-format off */
#define FARSIDE_ARMCI_STARTUP_CALLS(F) \
  F(Init) F(Init_args) F(Init_thread) F(Init_thread_comm) F(Init_mpi_comm) F(Initialized) F(Finalize)
#define FARSIDE_ARMCI_MEMORY_CALLS(F) \
  F(Malloc) F(Malloc_memdev) F(Malloc_group_memdev) F(Malloc_local) F(Free) F(Free_memdev) \
  F(Free_local) F(Access_begin) F(Access_end)
#define FARSIDE_ARMCI_TRANSFER_CALLS(F) \
  F(Put) F(Get) F(Acc) F(PutS) F(GetS) F(AccS) F(PutV) F(GetV) F(AccV) F(Put_flag) F(PutS_flag) \
  F(NbPut) F(NbGet) F(NbAcc) F(NbPutS) F(NbGetS) F(NbAccS) F(NbPutV) F(NbGetV) F(NbAccV) \
  F(PutValueInt) F(PutValueLong) F(PutValueFloat) F(PutValueDouble) \
  F(NbPutValueInt) F(NbPutValueLong) F(NbPutValueFloat) F(NbPutValueDouble) \
  F(GetValueInt) F(GetValueLong) F(GetValueFloat) F(GetValueDouble)
#define FARSIDE_ARMCI_SYNC_CALLS(F) \
  F(Wait) F(Test) F(WaitProc) F(WaitAll) F(Fence) F(AllFence) F(Barrier) F(Rmw) \
  F(Create_mutexes) F(Destroy_mutexes) F(Lock) F(Unlock)

#define FARSIDE_ARMCI_DECLARE(name) __typeof__(ARMCI_##name) PARMCI_##name;
FARSIDE_ARMCI_STARTUP_CALLS(FARSIDE_ARMCI_DECLARE)
FARSIDE_ARMCI_MEMORY_CALLS(FARSIDE_ARMCI_DECLARE)
FARSIDE_ARMCI_TRANSFER_CALLS(FARSIDE_ARMCI_DECLARE)
FARSIDE_ARMCI_SYNC_CALLS(FARSIDE_ARMCI_DECLARE)
/* clang-format on */
void parmci_msg_barrier(void);
void parmci_msg_group_barrier(ARMCI_Group* group);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include "message.h"

#endif
