/* Every form of put, get and memset. Each node writes to the next, which then looks at its own
 * memory. A barrier completes nothing, so what it sees there the call itself has completed. */

#include "suite.h"

static unsigned char buffer[(1 << 20) + 2];
static const size_t kSizes[] = {0, 1, 4, 8, 1000, 65536, 65537, 1 << 20};

static void wait_by_trying(gasnet_handle_t handle) {
  while (gasnet_try_syncnb(handle) == GASNET_ERR_NOT_READY) continue;
}

enum { kPutForms = 8, kGetForms = 7, kMemsetForms = 3 };

static void put_in_form(int form, void* to, size_t bytes) {
  gasnet_handle_t handle = GASNET_INVALID_HANDLE;
  if (form >= 6) gasnet_begin_nbi_accessregion();
  if (form == 0) gasnet_put(next, to, buffer, bytes);
  if (form == 1) gasnet_put_bulk(next, to, buffer, bytes);
  if (form == 2) handle = gasnet_put_nb(next, to, buffer, bytes);
  if (form == 3) handle = gasnet_put_nb_bulk(next, to, buffer, bytes);
  if (form == 4 || form == 6) gasnet_put_nbi(next, to, buffer, bytes);
  if (form == 5 || form == 7) gasnet_put_nbi_bulk(next, to, buffer, bytes);
  if (form >= 6) handle = gasnet_end_nbi_accessregion();
  /* Only the bulk forms that do not block still need the source. */
  if (form % 2 == 0 || form == 1) memset(buffer, 0, bytes);
  if (form == 4) gasnet_wait_syncnbi_puts();
  while (form == 5 && gasnet_try_syncnbi_puts() != GASNET_OK) continue;
  (form % 2 == 0 ? gasnet_wait_syncnb : wait_by_trying)(handle);
}

static void get_in_form(int form, void* to, void* from, size_t bytes) {
  if (form == 0) gasnet_get(to, next, from, bytes);
  if (form == 1) gasnet_get_bulk(to, next, from, bytes);
  if (form == 2) gasnet_wait_syncnb(gasnet_get_nb(to, next, from, bytes));
  if (form == 3) wait_by_trying(gasnet_get_nb_bulk(to, next, from, bytes));
  if (form == 6) gasnet_begin_nbi_accessregion();
  if (form == 4 || form == 6) gasnet_get_nbi(to, next, from, bytes);
  if (form == 5) gasnet_get_nbi_bulk(to, next, from, bytes);
  if (form == 4) gasnet_wait_syncnbi_gets();
  while (form == 5 && gasnet_try_syncnbi_gets() != GASNET_OK) continue;
  if (form == 6) gasnet_wait_syncnb(gasnet_end_nbi_accessregion());
}

static void memset_in_form(int form, void* to, int value, size_t bytes) {
  if (form == 0) gasnet_memset(next, to, value, bytes);
  if (form == 1) gasnet_wait_syncnb(gasnet_memset_nb(next, to, value, bytes));
  if (form == 2) gasnet_memset_nbi(next, to, value, bytes);
  while (gasnet_try_syncnbi_all() != GASNET_OK) continue;
}

static void clear_own(size_t bytes) {
  memset(at(me, 0), 0, bytes);
  barrier();
}

static void test_forms(size_t bytes) {
  for (int form = 0; form < kPutForms; ++form) {
    clear_own(bytes + 16);
    fill_pattern(buffer, bytes, (int)me + form);
    put_in_form(form, at(next, 8), bytes);
    barrier();
    CHECK(has_pattern(at(me, 8), bytes, (int)previous + form));
    CHECK(is_all(at(me, 0), 8, 0) && is_all(at(me, 8 + bytes), 8, 0));
  }
  for (int form = 0; form < kGetForms; ++form) {
    memset(buffer, 0, bytes + 2);
    get_in_form(form, buffer + 1, at(next, 8), bytes);
    CHECK(has_pattern(buffer + 1, bytes, (int)me + kPutForms - 1));
    CHECK(buffer[0] == 0 && buffer[bytes + 1] == 0);
  }
  barrier();
  for (int form = 0; form < kMemsetForms; ++form) {
    clear_own(bytes + 2);
    memset_in_form(form, at(next, 1), 0x1a0 + form, bytes);
    barrier();
    CHECK(is_all(at(me, 1), bytes, 0xa0 + form) && *at(me, 0) == 0 && *at(me, bytes + 1) == 0);
  }
}

static void test_edges(void) {
  gasnet_put(next, NULL, NULL, 0);
  gasnet_get(NULL, next, NULL, 0);
  char* last = at(next, kSegmentBytes + next * GASNET_PAGESIZE - 1);
  gasnet_put_val(next, last, 9, 1);
  CHECK(gasnet_get_val(next, last, 1) == 9);
}

static void test_values(void) {
  const gasnet_register_value_t value = (gasnet_register_value_t)0xf8f7f6f5f4f3f2f1ULL;
  for (size_t bytes = 1; bytes <= sizeof value; ++bytes) {
    const gasnet_register_value_t low =
        value & (~(gasnet_register_value_t)0 >> 8 * (sizeof value - bytes));
    clear_own(48);
    gasnet_put_val(next, at(next, 0), value, bytes);
    gasnet_wait_syncnb(gasnet_put_nb_val(next, at(next, 16), value, bytes));
    gasnet_put_nbi_val(next, at(next, 32), value, bytes);
    gasnet_wait_syncnbi_all();
    barrier();
    gasnet_valget_handle_t handles[3];
    for (size_t slot = 0; slot < 3; ++slot) {
      CHECK(is_all(at(me, 16 * slot + bytes), 16 - bytes, 0));
      if (bytes == 2) CHECK(*(uint16_t*)at(me, 16 * slot) == 0xf2f1);
      CHECK(gasnet_get_val(next, at(next, 16 * slot), bytes) == low);
      handles[slot] = gasnet_get_nb_val(next, at(next, 16 * slot), bytes);
    }
    for (int slot = 2; slot >= 0; --slot) CHECK(gasnet_wait_syncnb_valget(handles[slot]) == low);
    barrier();
  }
}

static int count_valid(const gasnet_handle_t* handles, int count) {
  int valid = 0;
  while (count-- > 0) valid += handles[count] != GASNET_INVALID_HANDLE;
  return valid;
}

static void test_lists(void) {
  enum { kHandles = 12, kBytes = 50000 };
  fill_pattern(at(me, 0), kBytes, (int)me);
  barrier();
  for (int way = 0; way < 4; ++way) {
    gasnet_handle_t handles[kHandles];
    memset(handles, 0, sizeof handles);
    memset(buffer, 0, (size_t)kHandles * kBytes);
    for (int slot = 0; slot < kHandles; slot += 2) {
      const gasnet_node_t node = (gasnet_node_t)slot / 2 % nodes;
      handles[slot] = gasnet_get_nb_bulk(buffer + slot * kBytes, node, at(node, 0), kBytes);
    }
    for (int valid = count_valid(handles, kHandles); valid > 0;) {
      int result = GASNET_OK;
      if (way == 0) gasnet_wait_syncnb_all(handles, kHandles);
      if (way == 1) result = gasnet_try_syncnb_all(handles, kHandles);
      if (way == 2) gasnet_wait_syncnb_some(handles, kHandles);
      if (way == 3) result = gasnet_try_syncnb_some(handles, kHandles);
      const int left = count_valid(handles, kHandles);
      CHECK((result == GASNET_OK) == (way < 2 ? left == 0 : left < valid));
      valid = left;
    }
    for (int slot = 0; slot < kHandles; slot += 2) {
      CHECK(has_pattern(buffer + slot * kBytes, kBytes, slot / 2 % (int)nodes));
    }
    gasnet_wait_syncnb_some(handles, kHandles);
    CHECK(gasnet_try_syncnb_some(handles, kHandles) == GASNET_OK);
    CHECK(gasnet_try_syncnb_all(NULL, 0) == GASNET_OK);
  }
  barrier();
}

/* The specification asks for 65,535 at once. */
static void test_many_outstanding(void) {
  enum { kMany = 65535 };
  static gasnet_handle_t handles[kMany];
  static uint32_t seen[kMany];
  for (uint32_t slot = 0; slot < kMany; ++slot) {
    handles[slot] = gasnet_put_nb(next, at(next, 4 * slot), &slot, 4);
  }
  gasnet_wait_syncnb_all(handles, kMany);
  for (uint32_t slot = 0; slot < kMany; ++slot)
    gasnet_get_nbi(seen + slot, next, at(next, 4 * slot), 4);
  gasnet_wait_syncnbi_all();
  for (uint32_t slot = 0; slot < kMany; ++slot) CHECK(seen[slot] == slot);
  barrier();
}

/* A blocking put is complete on return, so of two nodes that each put and then get the other's
 * word, at least one sees it. */
static void test_put_comes_before_a_later_get(void) {
  enum { kRounds = 300, kLine = 128 };
  if (nodes < 2) return;
  clear_own(kRounds * kLine);
  const gasnet_node_t home = nodes - 1;
  for (size_t round = 0; round < kRounds; ++round) {
    barrier();
    if (me > 1) continue;
    gasnet_put_val(home, at(home, round * kLine + me * 64), 1, 8);
    buffer[round] = (unsigned char)gasnet_get_val(home, at(home, round * kLine + (1 - me) * 64), 8);
  }
  barrier();
  if (me == 1) gasnet_put(0, at(0, 0), buffer, kRounds);
  barrier();
  for (size_t round = 0; me == 0 && round < kRounds; ++round) CHECK(buffer[round] || *at(0, round));
}

void test_transfers(void) {
  for (int size = 0; size < COUNT(kSizes); ++size) test_forms(kSizes[size]);
  test_edges();
  test_values();
  test_lists();
  test_many_outstanding();
  /* It races on purpose. A suppression would not silence TSan, which first looks up the address,
   * and prints an error when the segment turns out to be no file. */
  if (!UNDER_TSAN) test_put_comes_before_a_later_get();
}
