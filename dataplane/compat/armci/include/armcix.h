/* ARMCI-MPI's extensions to ARMCI. */
#ifndef FARSIDE_ARMCIX_H
#define FARSIDE_ARMCIX_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Collective over `parent`, as MPI_Comm_split and MPI_Comm_dup are. */
int ARMCIX_Group_split(ARMCI_Group* parent, int color, int key, ARMCI_Group* made);
int ARMCIX_Group_dup(ARMCI_Group* parent, ARMCI_Group* made);

/* Any number of sets of mutexes, each of a group, whose ranks these calls take. */
typedef struct armcix_mutex_hdl_s* armcix_mutex_hdl_t;

armcix_mutex_hdl_t ARMCIX_Create_mutexes_hdl(int count, ARMCI_Group* group);
int ARMCIX_Destroy_mutexes_hdl(armcix_mutex_hdl_t mutexes);
void ARMCIX_Lock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc);
/* Returns 0 if it has taken the mutex, and otherwise 1. */
int ARMCIX_Trylock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc);
void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc);

/* Never needed: a process's memory is served whatever the process does. */
void ARMCIX_Progress(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
