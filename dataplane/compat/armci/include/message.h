/* ARMCI's two-sided messages and collectives. They fence nothing. */
#ifndef FARSIDE_ARMCI_MESSAGE_H
#define FARSIDE_ARMCI_MESSAGE_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Each process is a domain of its own, so SCOPE_NODE is the caller alone and SCOPE_MASTERS is all.
 */
enum armci_scope_e { SCOPE_ALL, SCOPE_NODE, SCOPE_MASTERS };
enum armci_type_e { ARMCI_INT, ARMCI_LONG, ARMCI_LONG_LONG, ARMCI_FLOAT, ARMCI_DOUBLE };

int armci_msg_me(void);
int armci_msg_nproc(void);
__attribute__((noreturn)) void armci_msg_abort(int code);
double armci_timer(void);

/* MPI messages on the world group's communicator. `length` may be NULL. rcvany returns the sender.
 */
void armci_msg_snd(int tag, void* buffer, int bytes, int to);
void armci_msg_rcv(int tag, void* buffer, int room, int* length, int from);
int armci_msg_rcvany(int tag, void* buffer, int room, int* length);

void armci_msg_barrier(void);
void armci_msg_group_barrier(ARMCI_Group* group);

/* The caller's place in a binary tree of the processes; -1 for a child that it lacks. */
void armci_msg_bintree(int scope, int* root, int* up, int* left, int* right);

/* `root` is a rank of the world, in a group too. */
void armci_msg_bcast(void* buffer, int bytes, int root);
void armci_msg_brdcst(void* buffer, int bytes, int root);
void armci_msg_bcast_scope(int scope, void* buffer, int bytes, int root);
void armci_msg_group_bcast_scope(int scope, void* buffer, int bytes, int root, ARMCI_Group* group);

/* Reduce `n` elements in place, with the result on every process. `op` is "+", "*", "min", "max",
 * "absmin", "absmax", "&&" or "land", "||" or "lor", and for integers "&" or "band", and "|", "or"
 * or "bor". */
void armci_msg_igop(int* x, int n, const char* op);
void armci_msg_lgop(long* x, int n, const char* op);
void armci_msg_llgop(long long* x, int n, const char* op);
void armci_msg_fgop(float* x, int n, const char* op);
void armci_msg_dgop(double* x, int n, const char* op);
void armci_msg_gop_scope(int scope, void* x, int n, const char* op, int type);
void armci_msg_reduce(void* x, int n, const char* op, int type);
void armci_msg_reduce_scope(int scope, void* x, int n, const char* op, int type);

void armci_msg_group_igop(int* x, int n, const char* op, ARMCI_Group* group);
void armci_msg_group_lgop(long* x, int n, const char* op, ARMCI_Group* group);
void armci_msg_group_llgop(long long* x, int n, const char* op, ARMCI_Group* group);
void armci_msg_group_fgop(float* x, int n, const char* op, ARMCI_Group* group);
void armci_msg_group_dgop(double* x, int n, const char* op, ARMCI_Group* group);
void armci_msg_group_gop_scope(int scope, void* x, int n, const char* op, int type,
                               ARMCI_Group* group);

/* The calls above with SCOPE_NODE. */
void armci_msg_clus_brdcst(void* buffer, int bytes);
void armci_msg_clus_igop(int* x, int n, const char* op);
void armci_msg_clus_lgop(long* x, int n, const char* op);
void armci_msg_clus_llgop(long long* x, int n, const char* op);
void armci_msg_clus_fgop(float* x, int n, const char* op);
void armci_msg_clus_dgop(double* x, int n, const char* op);
void armci_grp_clus_brdcst(void* buffer, int bytes, int master, int processes, ARMCI_Group* group);

/* Gives every process the `bytes` of the contributing one whose `x` begins with the "min" or "max"
 * value of `type`; the lowest rank wins a tie. */
void armci_msg_sel(void* x, int bytes, const char* op, int type, int contribute);
void armci_msg_sel_scope(int scope, void* x, int bytes, const char* op, int type, int contribute);

/* Each of the `n` members gives its own entry and gets the others'. */
void armci_exchange_address(void* addresses[], int n);
void armci_exchange_address_grp(void* addresses[], int n, ARMCI_Group* group);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
