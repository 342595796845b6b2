#ifndef FARSIDE_H
#define FARSIDE_H

/* Farside for C, and for any language that can call C. Each call does what its namesake in the C++
 * API does; docs/c.md has what differs.
 *
 * The ABI is stable: within libfarside.so.1 no function, struct or number here changes, and later
 * releases only add some. All of it is functions, fixed-size integers and plain structs. */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Statuses ---- */

typedef int32_t farside_status;
enum {
  FARSIDE_OK = 0,
  FARSIDE_INVALID_ARGUMENT = 1,
  FARSIDE_OUT_OF_RANGE = 2,
  FARSIDE_STALE_HANDLE = 3,
  FARSIDE_TOO_LARGE = 4,
  FARSIDE_UNKNOWN_HANDLER = 5,
  FARSIDE_ALREADY_EXISTS = 6,
  FARSIDE_MISUSE = 7,
  FARSIDE_MISMATCH = 8,
  FARSIDE_EXHAUSTED = 9,
  FARSIDE_TIMEOUT = 10,
  FARSIDE_DENIED = 11,
  FARSIDE_UNREACHABLE = 12,
  FARSIDE_SYSTEM = 13,
  FARSIDE_JOB_FAILED = 14,
  FARSIDE_CALLBACK_FAILED = 15,
  FARSIDE_RANK_LOST = 16,
  FARSIDE_REVOKED = 17,
  FARSIDE_DATA_LOST = 18
};

/* What this thread's last failed call has to say. It is valid until that thread's next failure. */
const char* farside_error_message(void);
/* The job's rank that it concerns, such as the one that is lost, or -1. */
int32_t farside_error_rank(void);
/* Unless `status` is FARSIDE_OK, ends the job with that message, and this process. */
void farside_check(farside_status status);

/* ---- Element types ---- */

typedef int32_t farside_type;
enum {
  FARSIDE_BYTE = 257,
  FARSIDE_INT8 = 2,
  FARSIDE_INT16 = 3,
  FARSIDE_INT32 = 4,
  FARSIDE_INT64 = 5,
  FARSIDE_UINT8 = 6,
  FARSIDE_UINT16 = 7,
  FARSIDE_UINT32 = 8,
  FARSIDE_UINT64 = 9,
  FARSIDE_FLOAT = 10,
  FARSIDE_DOUBLE = 11,
  FARSIDE_COMPLEX_FLOAT = 12,
  FARSIDE_COMPLEX_DOUBLE = 13,
  FARSIDE_BOOL = 14
};
/* The type of a struct of up to 64 KiB. */
farside_type farside_struct_type(uint64_t bytes);

/* ---- The job and its teams ---- */

enum { FARSIDE_THREADS_SINGLE = 0, FARSIDE_THREADS_MULTIPLE = 1, FARSIDE_SURVIVE = 256 };
/* `flags` is one of the first two, to which a job that outlives a lost host adds the third. The
 * other calls also work in a process that has joined from C++ or Python. */
farside_status farside_join(int32_t flags);
farside_status farside_finish(void);
/* Ends the whole job with `code`. It returns only with a failure. */
farside_status farside_exit(int32_t code);

typedef uint64_t farside_team;
enum { FARSIDE_NO_TEAM = 0, FARSIDE_WORLD = 1 };

farside_status farside_rank(farside_team team, int32_t* rank);
farside_status farside_size(farside_team team, int32_t* size);
farside_status farside_job_rank(farside_team team, int32_t rank, int32_t* job_rank);
farside_status farside_host_team(farside_team* team);
/* A member that gives a negative colour gets FARSIDE_NO_TEAM. */
farside_status farside_split(farside_team team, int64_t colour, int64_t key, farside_team* part);
farside_status farside_create_team(const int32_t* ranks, int32_t count, farside_team* team);
farside_status farside_free_team(farside_team team);

/* ---- Requests ---- */

/* A call that takes a `request` blocks if that is NULL. Otherwise it only starts the operation, and
 * borrows its buffers until the request completes. One of zeros is complete. */
typedef struct farside_request {
  uint64_t opaque[2];
} farside_request;

farside_status farside_wait(const farside_request* request);
farside_status farside_test(const farside_request* request, int32_t* complete);

/* ---- Segments ---- */

/* `rank` is one of the team that has allocated the segment, and `offset` is in bytes. */
typedef uint64_t farside_segment;

farside_status farside_allocate(farside_team team, uint64_t count, farside_type type,
                                farside_segment* segment);
/* Also for mutexes and counters. */
farside_status farside_free(farside_segment segment);
/* This rank's part. */
farside_status farside_local(farside_segment segment, void** address, uint64_t* bytes);
/* `address` is NULL unless that rank shares memory with this one. */
farside_status farside_part(farside_segment segment, int32_t rank, void** address, uint64_t* bytes);

farside_status farside_put(farside_segment segment, int32_t rank, uint64_t offset, const void* from,
                           uint64_t bytes, farside_request* request);
farside_status farside_get(farside_segment segment, int32_t rank, uint64_t offset, void* to,
                           uint64_t bytes, farside_request* request);
/* `job_rank` may be FARSIDE_ANY, for all. */
farside_status farside_flush(int32_t job_rank);
enum { FARSIDE_ANY = -1 };

/* One dimension of a strided transfer, in elements. The outermost of up to 8 comes first. */
typedef struct farside_dimension {
  uint64_t count;
  uint64_t remote_stride;
  uint64_t local_stride;
} farside_dimension;

farside_status farside_put_strided(farside_segment segment, int32_t rank, uint64_t offset,
                                   const void* from, farside_type type,
                                   const farside_dimension* dimensions, int32_t dimension_count,
                                   farside_request* request);
farside_status farside_get_strided(farside_segment segment, int32_t rank, uint64_t offset, void* to,
                                   farside_type type, const farside_dimension* dimensions,
                                   int32_t dimension_count, farside_request* request);

/* Each call says which of these it takes. */
typedef int32_t farside_operation;
enum {
  FARSIDE_SUM = 1,
  FARSIDE_PRODUCT = 2,
  FARSIDE_MIN = 3,
  FARSIDE_MAX = 4,
  FARSIDE_AND = 5,
  FARSIDE_OR = 6,
  FARSIDE_XOR = 7,
  FARSIDE_REPLACE = 8,
  FARSIDE_LOAD = 9
};

/* These take SUM, MIN, MAX and REPLACE. `scale` is one element, or NULL for 1. `earlier` gets the
 * earlier values, laid out as `from` is, or is NULL. */
farside_status farside_accumulate(farside_segment segment, int32_t rank, uint64_t offset,
                                  const void* from, uint64_t count, farside_type type,
                                  farside_operation operation, const void* scale, void* earlier,
                                  farside_request* request);
farside_status farside_accumulate_strided(farside_segment segment, int32_t rank, uint64_t offset,
                                          const void* from, farside_type type,
                                          const farside_dimension* dimensions,
                                          int32_t dimension_count, farside_operation operation,
                                          const void* scale, void* earlier,
                                          farside_request* request);

/* Takes any operation; LOAD needs no `operand`. Without `earlier` it completes as a put does. */
farside_status farside_atomic(farside_segment segment, int32_t rank, uint64_t offset,
                              farside_type type, farside_operation operation, const void* operand,
                              void* earlier);
farside_status farside_compare_swap(farside_segment segment, int32_t rank, uint64_t offset,
                                    farside_type type, const void* expected, const void* desired,
                                    void* earlier);
/* Puts, and then does REPLACE or SUM on an int64_t of the same rank. */
farside_status farside_put_signal(farside_segment segment, int32_t rank, uint64_t offset,
                                  const void* from, uint64_t bytes, farside_segment signal_segment,
                                  uint64_t signal_offset, farside_operation operation,
                                  int64_t value);
enum {
  FARSIDE_EQUAL = 0,
  FARSIDE_NOT_EQUAL = 1,
  FARSIDE_LESS = 2,
  FARSIDE_LESS_EQUAL = 3,
  FARSIDE_GREATER = 4,
  FARSIDE_GREATER_EQUAL = 5
};
/* For an int64_t of this rank's. */
farside_status farside_wait_until(farside_segment segment, uint64_t offset, int32_t compare,
                                  int64_t value);

/* ---- Mutexes and counters ---- */

farside_status farside_allocate_mutexes(farside_team team, uint64_t count,
                                        farside_segment* mutexes);
farside_status farside_lock(farside_segment mutexes, int32_t rank, uint64_t index);
farside_status farside_try_lock(farside_segment mutexes, int32_t rank, uint64_t index,
                                int32_t* locked);
farside_status farside_unlock(farside_segment mutexes, int32_t rank, uint64_t index);

/* It lives on the team's rank 0. */
farside_status farside_allocate_counter(farside_team team, farside_segment* counter);
farside_status farside_next_task(farside_segment counter, int32_t count, int64_t* first);
farside_status farside_reset_counter(farside_segment counter);

/* ---- Arrays ---- */

/* Row-major, with 1 to 4 dimensions. A patch runs from `lower` up to, but without, `upper`, and its
 * buffer is dense. */
typedef struct farside_array farside_array;
enum { FARSIDE_BLOCKS_AUTOMATIC = 0, FARSIDE_BLOCKS_ROWS = 1, FARSIDE_BLOCKS_COLUMNS = 2 };

farside_status farside_allocate_array(farside_team team, const int64_t* shape, int32_t dimensions,
                                      farside_type type, int32_t blocks, farside_array** array);
/* It also releases the handle of an array that has gone with its team or the job. */
farside_status farside_free_array(farside_array* array);
/* The segment that holds the blocks. */
farside_status farside_array_segment(const farside_array* array, farside_segment* segment);
farside_status farside_array_block(const farside_array* array, int32_t rank, int64_t* lower,
                                   int64_t* upper);
farside_status farside_array_put(const farside_array* array, const int64_t* lower,
                                 const int64_t* upper, const void* from);
farside_status farside_array_get(const farside_array* array, const int64_t* lower,
                                 const int64_t* upper, void* to);
farside_status farside_array_accumulate(const farside_array* array, const int64_t* lower,
                                        const int64_t* upper, const void* from,
                                        farside_operation operation, const void* scale);

/* `descr` describes a struct's fields, or is NULL. */
farside_status farside_expose_array(const char* name, const farside_array* array, int32_t writable,
                                    const char* descr);
farside_status farside_expose_segment(const char* name, farside_segment segment, farside_type type,
                                      int32_t writable, const char* descr);
farside_status farside_withdraw(const char* name);

/* ---- Collectives ---- */

/* `count` is the elements of one rank's block. Reductions take SUM to XOR. */
farside_status farside_barrier(farside_team team);
farside_status farside_quiesce(farside_team team);
farside_status farside_broadcast(farside_team team, void* data, uint64_t count, farside_type type,
                                 int32_t root, farside_request* request);
farside_status farside_reduce(farside_team team, const void* from, void* to, uint64_t count,
                              farside_type type, farside_operation operation, int32_t root,
                              farside_request* request);
farside_status farside_all_reduce(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type, farside_operation operation,
                                  farside_request* request);
farside_status farside_scan(farside_team team, const void* from, void* to, uint64_t count,
                            farside_type type, farside_operation operation);
farside_status farside_gather(farside_team team, const void* from, void* to, uint64_t count,
                              farside_type type, int32_t root);
farside_status farside_all_gather(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type);
farside_status farside_scatter(farside_team team, const void* from, void* to, uint64_t count,
                               farside_type type, int32_t root);
farside_status farside_all_to_all(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type);

/* With uneven blocks, which lie end to end. `counts` has an entry for each rank. A rank that gets a
 * result finds it at `*to`, and gives that to farside_release; at any other `*to` is NULL. */
farside_status farside_gatherv(farside_team team, const void* from, uint64_t count,
                               farside_type type, int32_t root, void** to, uint64_t* to_counts);
farside_status farside_all_gatherv(farside_team team, const void* from, uint64_t count,
                                   farside_type type, void** to, uint64_t* to_counts);
farside_status farside_scatterv(farside_team team, const void* from, const uint64_t* counts,
                                farside_type type, int32_t root, void** to, uint64_t* to_count);
farside_status farside_all_to_allv(farside_team team, const void* from, const uint64_t* counts,
                                   farside_type type, void** to, uint64_t* to_counts);
void farside_release(void* memory);

/* ---- Handlers ---- */

/* A handler takes bytes and answers with bytes. To C++ both are a std::span<const std::byte>. */
typedef int32_t farside_handler;
typedef uint32_t farside_future;
typedef struct farside_token farside_token;

/* `data` is aligned to 8 bytes. Any status but FARSIDE_OK fails the job, except that the
 * FARSIDE_RANK_LOST of one of its own calls goes to its caller. */
typedef farside_status (*farside_function)(void* context, int32_t source, const void* data,
                                           uint64_t bytes, farside_token* token);

farside_status farside_define(const char* name, farside_function function, void* context,
                              farside_handler* handler);
/* Without `future` the answer is dropped. */
farside_status farside_call(farside_handler handler, int32_t job_rank, const void* data,
                            uint64_t bytes, farside_future* future);
/* A handler may call one of these, once. Otherwise its answer is empty. */
farside_status farside_answer(farside_token* token, const void* data, uint64_t bytes);
farside_status farside_forward(farside_token* token, farside_future* future);

/* Takes the answer, and sets `*future` to 0. If `*bytes` is more than `capacity`, the status is
 * FARSIDE_TOO_LARGE and the answer stays. */
farside_status farside_result(farside_future* future, void* to, uint64_t capacity, uint64_t* bytes);
/* Passes over futures that are 0. A negative timeout is none; else it may give FARSIDE_TIMEOUT. */
farside_status farside_wait_any(const farside_future* futures, uint64_t count, double seconds,
                                uint64_t* index);
void farside_abandon(farside_future future);
farside_status farside_poll(void);

/* ---- Tagged messages ---- */

typedef struct farside_packet {
  uint64_t bytes;
  uint32_t word_count;
  uint32_t opcode;
  int32_t sender;
  int32_t unused;
} farside_packet;
enum { FARSIDE_GUEST = -1000000000 };

farside_status farside_send(int32_t job_rank, uint32_t opcode, const uint64_t* words,
                            uint32_t word_count, const void* data, uint64_t bytes);
/* `opcode` and `sender` may be FARSIDE_ANY, and `seconds` is as in farside_wait_any. A message that
 * does not fit is described in `packet` and stays, with the status FARSIDE_TOO_LARGE. */
farside_status farside_receive(int64_t opcode, int32_t sender, double seconds, uint64_t* words,
                               uint32_t word_capacity, void* data, uint64_t capacity,
                               farside_packet* packet);
farside_status farside_accept_guest_messages(const uint32_t* opcodes, int32_t count);

/* ---- Lost hosts and checkpoints ---- */

/* A list of lost ranks comes at `*lost`, for farside_release. Both `lost` and `lost_count` may be
 * NULL. */
farside_status farside_agree(farside_team team, int32_t consent, int32_t* all, void** lost,
                             int32_t* lost_count);
farside_status farside_acknowledge_losses(void** lost, int32_t* lost_count);
farside_status farside_revoke(farside_team team);
farside_status farside_shrink(farside_team team, farside_team* survivors);
farside_status farside_regrow(farside_team* living);
farside_status farside_is_replacement(int32_t* is_replacement);
farside_status farside_waiting_hosts(int32_t* count);

typedef struct farside_checkpoint farside_checkpoint;
/* An array, or if that is NULL a segment of `type`. */
typedef struct farside_checkpointed {
  const farside_array* array;
  farside_segment segment;
  farside_type type;
  int32_t unused;
} farside_checkpointed;

/* These two are not collective. `file` is NULL for one in memory. */
farside_status farside_create_checkpoint(int32_t copies, const char* file,
                                         farside_checkpoint** checkpoint);
void farside_free_checkpoint(farside_checkpoint* checkpoint);
farside_status farside_save(farside_checkpoint* checkpoint, const farside_checkpointed* data,
                            int32_t count, uint64_t label);
/* `*found` is 0 if nothing was saved. */
farside_status farside_restore(farside_checkpoint* checkpoint, const farside_checkpointed* data,
                               int32_t count, int32_t* found, uint64_t* label);
/* Collective: the shape of what was saved in place `index`, for which `shape` has room for 4.
 * `*dimensions` is 0 if there is no such thing. */
farside_status farside_saved_shape(farside_checkpoint* checkpoint, farside_team team, int32_t index,
                                   int64_t* shape, int32_t* dimensions);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
