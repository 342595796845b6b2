! Farside for Fortran 2018: the calls of farside.h, with the same names and arguments. Compile this
! file with the program, since a .mod file suits only the compiler that made it.
!
! Ranks, offsets and indexes count from 0. A buffer is a variable or an array of any type; with a
! `request` it must be contiguous and have the `asynchronous` attribute. Where C takes NULL, leave
! the argument out. Names end in c_null_char.
!
! The directives let gfortran pass a scalar as a buffer, which the standard allows.
module farside
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int32_t), parameter :: FARSIDE_OK = 0, FARSIDE_INVALID_ARGUMENT = 1, &
      FARSIDE_OUT_OF_RANGE = 2, FARSIDE_STALE_HANDLE = 3, FARSIDE_TOO_LARGE = 4, &
      FARSIDE_UNKNOWN_HANDLER = 5, FARSIDE_ALREADY_EXISTS = 6, FARSIDE_MISUSE = 7, &
      FARSIDE_MISMATCH = 8, FARSIDE_EXHAUSTED = 9, FARSIDE_TIMEOUT = 10, FARSIDE_DENIED = 11, &
      FARSIDE_UNREACHABLE = 12, FARSIDE_SYSTEM = 13, FARSIDE_JOB_FAILED = 14, &
      FARSIDE_CALLBACK_FAILED = 15, FARSIDE_RANK_LOST = 16, FARSIDE_REVOKED = 17, &
      FARSIDE_DATA_LOST = 18
  integer(c_int32_t), parameter :: FARSIDE_BYTE = 257, FARSIDE_INT8 = 2, FARSIDE_INT16 = 3, &
      FARSIDE_INT32 = 4, FARSIDE_INT64 = 5, FARSIDE_UINT8 = 6, FARSIDE_UINT16 = 7, &
      FARSIDE_UINT32 = 8, FARSIDE_UINT64 = 9, FARSIDE_FLOAT = 10, FARSIDE_DOUBLE = 11, &
      FARSIDE_COMPLEX_FLOAT = 12, FARSIDE_COMPLEX_DOUBLE = 13, FARSIDE_BOOL = 14
  integer(c_int32_t), parameter :: FARSIDE_THREADS_SINGLE = 0, FARSIDE_THREADS_MULTIPLE = 1, &
      FARSIDE_SURVIVE = 256
  integer(c_int64_t), parameter :: FARSIDE_NO_TEAM = 0, FARSIDE_WORLD = 1
  integer(c_int32_t), parameter :: FARSIDE_ANY = -1
  integer(c_int32_t), parameter :: FARSIDE_SUM = 1, FARSIDE_PRODUCT = 2, FARSIDE_MIN = 3, &
      FARSIDE_MAX = 4, FARSIDE_AND = 5, FARSIDE_OR = 6, FARSIDE_XOR = 7, FARSIDE_REPLACE = 8, &
      FARSIDE_LOAD = 9
  integer(c_int32_t), parameter :: FARSIDE_EQUAL = 0, FARSIDE_NOT_EQUAL = 1, FARSIDE_LESS = 2, &
      FARSIDE_LESS_EQUAL = 3, FARSIDE_GREATER = 4, FARSIDE_GREATER_EQUAL = 5
  integer(c_int32_t), parameter :: FARSIDE_BLOCKS_AUTOMATIC = 0, FARSIDE_BLOCKS_ROWS = 1, &
      FARSIDE_BLOCKS_COLUMNS = 2
  integer(c_int32_t), parameter :: FARSIDE_GUEST = -1000000000

  type, bind(c) :: farside_request
    integer(c_int64_t) :: opaque(2) = 0
  end type

  type, bind(c) :: farside_dimension
    integer(c_int64_t) :: count, remote_stride, local_stride
  end type

  type, bind(c) :: farside_packet
    integer(c_int64_t) :: bytes
    integer(c_int32_t) :: word_count, opcode, sender, unused
  end type

  type, bind(c) :: farside_checkpointed
    type(c_ptr) :: array = c_null_ptr
    integer(c_int64_t) :: segment = 0
    integer(c_int32_t) :: type = 0, unused = 0
  end type

  abstract interface
    integer(c_int32_t) function farside_function(context, source, data, bytes, token) bind(c)
      import
      type(c_ptr), value :: context, data, token
      integer(c_int32_t), value :: source
      integer(c_int64_t), value :: bytes
    end function
  end interface

  interface
    integer(c_int32_t) function farside_error_rank() bind(c)
      import
    end function

    subroutine farside_check(status) bind(c)
      import
      integer(c_int32_t), value :: status
    end subroutine

    integer(c_int32_t) function farside_struct_type(bytes) bind(c)
      import
      integer(c_int64_t), value :: bytes
    end function

    integer(c_int32_t) function farside_join(flags) bind(c)
      import
      integer(c_int32_t), value :: flags
    end function

    integer(c_int32_t) function farside_finish() bind(c)
      import
    end function

    integer(c_int32_t) function farside_exit(code) bind(c)
      import
      integer(c_int32_t), value :: code
    end function

    integer(c_int32_t) function farside_rank(team, rank) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int32_t), intent(out) :: rank
    end function

    integer(c_int32_t) function farside_size(team, size) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int32_t), intent(out) :: size
    end function

    integer(c_int32_t) function farside_job_rank(team, rank, job_rank) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int32_t), value :: rank
      integer(c_int32_t), intent(out) :: job_rank
    end function

    integer(c_int32_t) function farside_host_team(team) bind(c)
      import
      integer(c_int64_t), intent(out) :: team
    end function

    integer(c_int32_t) function farside_split(team, colour, key, part) bind(c)
      import
      integer(c_int64_t), value :: team, colour, key
      integer(c_int64_t), intent(out) :: part
    end function

    integer(c_int32_t) function farside_create_team(ranks, count, team) bind(c)
      import
      integer(c_int32_t), intent(in) :: ranks(*)
      integer(c_int32_t), value :: count
      integer(c_int64_t), intent(out) :: team
    end function

    integer(c_int32_t) function farside_free_team(team) bind(c)
      import
      integer(c_int64_t), value :: team
    end function

    integer(c_int32_t) function farside_wait(request) bind(c)
      import
      type(farside_request), intent(in) :: request
    end function

    integer(c_int32_t) function farside_test(request, complete) bind(c)
      import
      type(farside_request), intent(in) :: request
      integer(c_int32_t), intent(out) :: complete
    end function

    integer(c_int32_t) function farside_allocate(team, count, type, segment) bind(c)
      import
      integer(c_int64_t), value :: team, count
      integer(c_int32_t), value :: type
      integer(c_int64_t), intent(out) :: segment
    end function

    integer(c_int32_t) function farside_free(segment) bind(c)
      import
      integer(c_int64_t), value :: segment
    end function

    integer(c_int32_t) function farside_local(segment, address, bytes) bind(c)
      import
      integer(c_int64_t), value :: segment
      type(c_ptr), intent(out) :: address
      integer(c_int64_t), intent(out), optional :: bytes
    end function

    integer(c_int32_t) function farside_part(segment, rank, address, bytes) bind(c)
      import
      integer(c_int64_t), value :: segment
      integer(c_int32_t), value :: rank
      type(c_ptr), intent(out), optional :: address
      integer(c_int64_t), intent(out), optional :: bytes
    end function

    integer(c_int32_t) function farside_put(segment, rank, offset, from, bytes, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset, bytes
      integer(c_int32_t), value :: rank
      type(*), intent(in) :: from(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_get(segment, rank, offset, to, bytes, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset, bytes
      integer(c_int32_t), value :: rank
      type(*) :: to(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: to
    end function

    integer(c_int32_t) function farside_flush(job_rank) bind(c)
      import
      integer(c_int32_t), value :: job_rank
    end function

    integer(c_int32_t) function farside_put_strided(segment, rank, offset, from, type, &
        dimensions, dimension_count, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset
      integer(c_int32_t), value :: rank, type, dimension_count
      type(*), intent(in) :: from(*)
      type(farside_dimension), intent(in) :: dimensions(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_get_strided(segment, rank, offset, to, type, dimensions, &
        dimension_count, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset
      integer(c_int32_t), value :: rank, type, dimension_count
      type(*) :: to(*)
      type(farside_dimension), intent(in) :: dimensions(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: to
    end function

    integer(c_int32_t) function farside_accumulate(segment, rank, offset, from, count, type, &
        operation, scale, earlier, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset, count
      integer(c_int32_t), value :: rank, type, operation
      type(*), intent(in) :: from(*)
      type(*), intent(in), optional :: scale(*)
      type(*), optional :: earlier(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, scale, earlier
    end function

    integer(c_int32_t) function farside_accumulate_strided(segment, rank, offset, from, type, &
        dimensions, dimension_count, operation, scale, earlier, request) bind(c)
      import
      integer(c_int64_t), value :: segment, offset
      integer(c_int32_t), value :: rank, type, dimension_count, operation
      type(*), intent(in) :: from(*)
      type(farside_dimension), intent(in) :: dimensions(*)
      type(*), intent(in), optional :: scale(*)
      type(*), optional :: earlier(*)
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, scale, earlier
    end function

    integer(c_int32_t) function farside_atomic(segment, rank, offset, type, operation, operand, &
        earlier) bind(c)
      import
      integer(c_int64_t), value :: segment, offset
      integer(c_int32_t), value :: rank, type, operation
      type(*), intent(in), optional :: operand(*)
      type(*), optional :: earlier(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: operand, earlier
    end function

    integer(c_int32_t) function farside_compare_swap(segment, rank, offset, type, expected, &
        desired, earlier) bind(c)
      import
      integer(c_int64_t), value :: segment, offset
      integer(c_int32_t), value :: rank, type
      type(*), intent(in) :: expected(*), desired(*)
      type(*), optional :: earlier(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: expected, desired, earlier
    end function

    integer(c_int32_t) function farside_put_signal(segment, rank, offset, from, bytes, &
        signal_segment, signal_offset, operation, value) bind(c)
      import
      integer(c_int64_t), value :: segment, offset, bytes, signal_segment, signal_offset, value
      integer(c_int32_t), value :: rank, operation
      type(*), intent(in) :: from(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_wait_until(segment, offset, compare, value) bind(c)
      import
      integer(c_int64_t), value :: segment, offset, value
      integer(c_int32_t), value :: compare
    end function

    integer(c_int32_t) function farside_allocate_mutexes(team, count, mutexes) bind(c)
      import
      integer(c_int64_t), value :: team, count
      integer(c_int64_t), intent(out) :: mutexes
    end function

    integer(c_int32_t) function farside_lock(mutexes, rank, index) bind(c)
      import
      integer(c_int64_t), value :: mutexes, index
      integer(c_int32_t), value :: rank
    end function

    integer(c_int32_t) function farside_try_lock(mutexes, rank, index, locked) bind(c)
      import
      integer(c_int64_t), value :: mutexes, index
      integer(c_int32_t), value :: rank
      integer(c_int32_t), intent(out) :: locked
    end function

    integer(c_int32_t) function farside_unlock(mutexes, rank, index) bind(c)
      import
      integer(c_int64_t), value :: mutexes, index
      integer(c_int32_t), value :: rank
    end function

    integer(c_int32_t) function farside_allocate_counter(team, counter) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int64_t), intent(out) :: counter
    end function

    integer(c_int32_t) function farside_next_task(counter, count, first) bind(c)
      import
      integer(c_int64_t), value :: counter
      integer(c_int32_t), value :: count
      integer(c_int64_t), intent(out) :: first
    end function

    integer(c_int32_t) function farside_reset_counter(counter) bind(c)
      import
      integer(c_int64_t), value :: counter
    end function

    integer(c_int32_t) function farside_allocate_array(team, shape, dimensions, type, blocks, &
        array) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int64_t), intent(in) :: shape(*)
      integer(c_int32_t), value :: dimensions, type, blocks
      type(c_ptr), intent(out) :: array
    end function

    integer(c_int32_t) function farside_free_array(array) bind(c)
      import
      type(c_ptr), value :: array
    end function

    integer(c_int32_t) function farside_array_segment(array, segment) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int64_t), intent(out) :: segment
    end function

    integer(c_int32_t) function farside_array_block(array, rank, lower, upper) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int32_t), value :: rank
      integer(c_int64_t), intent(out) :: lower(*), upper(*)
    end function

    integer(c_int32_t) function farside_array_put(array, lower, upper, from) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int64_t), intent(in) :: lower(*), upper(*)
      type(*), intent(in) :: from(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_array_get(array, lower, upper, to) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int64_t), intent(in) :: lower(*), upper(*)
      type(*) :: to(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: to
    end function

    integer(c_int32_t) function farside_array_accumulate(array, lower, upper, from, operation, &
        scale) bind(c)
      import
      type(c_ptr), value :: array
      integer(c_int64_t), intent(in) :: lower(*), upper(*)
      type(*), intent(in) :: from(*)
      integer(c_int32_t), value :: operation
      type(*), intent(in), optional :: scale(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, scale
    end function

    integer(c_int32_t) function farside_expose_array(name, array, writable, descr) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: array
      integer(c_int32_t), value :: writable
      character(kind=c_char), intent(in), optional :: descr(*)
    end function

    integer(c_int32_t) function farside_expose_segment(name, segment, type, writable, descr) &
        bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: segment
      integer(c_int32_t), value :: type, writable
      character(kind=c_char), intent(in), optional :: descr(*)
    end function

    integer(c_int32_t) function farside_withdraw(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int32_t) function farside_barrier(team) bind(c)
      import
      integer(c_int64_t), value :: team
    end function

    integer(c_int32_t) function farside_quiesce(team) bind(c)
      import
      integer(c_int64_t), value :: team
    end function

    integer(c_int32_t) function farside_broadcast(team, data, count, type, root, request) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*) :: data(*)
      integer(c_int32_t), value :: type, root
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
    end function

    integer(c_int32_t) function farside_reduce(team, from, to, count, type, operation, root, &
        request) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*), optional :: to(*)
      integer(c_int32_t), value :: type, operation, root
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_all_reduce(team, from, to, count, type, operation, &
        request) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*) :: to(*)
      integer(c_int32_t), value :: type, operation
      type(farside_request), intent(out), optional :: request
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_scan(team, from, to, count, type, operation) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*) :: to(*)
      integer(c_int32_t), value :: type, operation
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_gather(team, from, to, count, type, root) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*), optional :: to(*)
      integer(c_int32_t), value :: type, root
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_all_gather(team, from, to, count, type) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*) :: to(*)
      integer(c_int32_t), value :: type
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_scatter(team, from, to, count, type, root) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in), optional :: from(*)
      type(*) :: to(*)
      integer(c_int32_t), value :: type, root
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_all_to_all(team, from, to, count, type) bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      type(*) :: to(*)
      integer(c_int32_t), value :: type
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from, to
    end function

    integer(c_int32_t) function farside_gatherv(team, from, count, type, root, to, to_counts) &
        bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      integer(c_int32_t), value :: type, root
      type(c_ptr), intent(out) :: to
      integer(c_int64_t), intent(out), optional :: to_counts(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_all_gatherv(team, from, count, type, to, to_counts) &
        bind(c)
      import
      integer(c_int64_t), value :: team, count
      type(*), intent(in) :: from(*)
      integer(c_int32_t), value :: type
      type(c_ptr), intent(out) :: to
      integer(c_int64_t), intent(out), optional :: to_counts(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_scatterv(team, from, counts, type, root, to, to_count) &
        bind(c)
      import
      integer(c_int64_t), value :: team
      type(*), intent(in), optional :: from(*)
      integer(c_int64_t), intent(in), optional :: counts(*)
      integer(c_int32_t), value :: type, root
      type(c_ptr), intent(out) :: to
      integer(c_int64_t), intent(out) :: to_count
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    integer(c_int32_t) function farside_all_to_allv(team, from, counts, type, to, to_counts) &
        bind(c)
      import
      integer(c_int64_t), value :: team
      type(*), intent(in) :: from(*)
      integer(c_int64_t), intent(in) :: counts(*)
      integer(c_int32_t), value :: type
      type(c_ptr), intent(out) :: to
      integer(c_int64_t), intent(out), optional :: to_counts(*)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: from
    end function

    subroutine farside_release(memory) bind(c)
      import
      type(c_ptr), value :: memory
    end subroutine

    integer(c_int32_t) function farside_define(name, function, context, handler) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      procedure(farside_function) :: function
      type(c_ptr), value :: context
      integer(c_int32_t), intent(out) :: handler
    end function

    integer(c_int32_t) function farside_call(handler, job_rank, data, bytes, future) bind(c)
      import
      integer(c_int32_t), value :: handler, job_rank
      type(*), intent(in), optional :: data(*)
      integer(c_int64_t), value :: bytes
      integer(c_int32_t), intent(out), optional :: future
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
    end function

    integer(c_int32_t) function farside_answer(token, data, bytes) bind(c)
      import
      type(c_ptr), value :: token
      type(*), intent(in), optional :: data(*)
      integer(c_int64_t), value :: bytes
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
    end function

    integer(c_int32_t) function farside_forward(token, future) bind(c)
      import
      type(c_ptr), value :: token
      integer(c_int32_t), intent(inout) :: future
    end function

    integer(c_int32_t) function farside_result(future, to, capacity, bytes) bind(c)
      import
      integer(c_int32_t), intent(inout) :: future
      type(*), optional :: to(*)
      integer(c_int64_t), value :: capacity
      integer(c_int64_t), intent(out), optional :: bytes
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: to
    end function

    integer(c_int32_t) function farside_wait_any(futures, count, seconds, index) bind(c)
      import
      integer(c_int32_t), intent(in) :: futures(*)
      integer(c_int64_t), value :: count
      real(c_double), value :: seconds
      integer(c_int64_t), intent(out) :: index
    end function

    subroutine farside_abandon(future) bind(c)
      import
      integer(c_int32_t), value :: future
    end subroutine

    integer(c_int32_t) function farside_poll() bind(c)
      import
    end function

    integer(c_int32_t) function farside_send(job_rank, opcode, words, word_count, data, bytes) &
        bind(c)
      import
      integer(c_int32_t), value :: job_rank, opcode, word_count
      integer(c_int64_t), intent(in), optional :: words(*)
      type(*), intent(in), optional :: data(*)
      integer(c_int64_t), value :: bytes
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
    end function

    integer(c_int32_t) function farside_receive(opcode, sender, seconds, words, word_capacity, &
        data, capacity, packet) bind(c)
      import
      integer(c_int64_t), value :: opcode, capacity
      integer(c_int32_t), value :: sender, word_capacity
      real(c_double), value :: seconds
      integer(c_int64_t), intent(out), optional :: words(*)
      type(*), optional :: data(*)
      type(farside_packet), intent(out), optional :: packet
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
    end function

    integer(c_int32_t) function farside_accept_guest_messages(opcodes, count) bind(c)
      import
      integer(c_int32_t), intent(in) :: opcodes(*)
      integer(c_int32_t), value :: count
    end function

    integer(c_int32_t) function farside_agree(team, consent, all, lost, lost_count) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int32_t), value :: consent
      integer(c_int32_t), intent(out) :: all
      type(c_ptr), intent(out), optional :: lost
      integer(c_int32_t), intent(out), optional :: lost_count
    end function

    integer(c_int32_t) function farside_acknowledge_losses(lost, lost_count) bind(c)
      import
      type(c_ptr), intent(out), optional :: lost
      integer(c_int32_t), intent(out), optional :: lost_count
    end function

    integer(c_int32_t) function farside_revoke(team) bind(c)
      import
      integer(c_int64_t), value :: team
    end function

    integer(c_int32_t) function farside_shrink(team, survivors) bind(c)
      import
      integer(c_int64_t), value :: team
      integer(c_int64_t), intent(out) :: survivors
    end function

    integer(c_int32_t) function farside_regrow(living) bind(c)
      import
      integer(c_int64_t), intent(out) :: living
    end function

    integer(c_int32_t) function farside_is_replacement(is_replacement) bind(c)
      import
      integer(c_int32_t), intent(out) :: is_replacement
    end function

    integer(c_int32_t) function farside_waiting_hosts(count) bind(c)
      import
      integer(c_int32_t), intent(out) :: count
    end function

    integer(c_int32_t) function farside_create_checkpoint(copies, file, checkpoint) bind(c)
      import
      integer(c_int32_t), value :: copies
      character(kind=c_char), intent(in), optional :: file(*)
      type(c_ptr), intent(out) :: checkpoint
    end function

    subroutine farside_free_checkpoint(checkpoint) bind(c)
      import
      type(c_ptr), value :: checkpoint
    end subroutine

    integer(c_int32_t) function farside_save(checkpoint, data, count, label) bind(c)
      import
      type(c_ptr), value :: checkpoint
      type(farside_checkpointed), intent(in) :: data(*)
      integer(c_int32_t), value :: count
      integer(c_int64_t), value :: label
    end function

    integer(c_int32_t) function farside_restore(checkpoint, data, count, found, label) bind(c)
      import
      type(c_ptr), value :: checkpoint
      type(farside_checkpointed), intent(in) :: data(*)
      integer(c_int32_t), value :: count
      integer(c_int32_t), intent(out) :: found
      integer(c_int64_t), intent(out), optional :: label
    end function

    integer(c_int32_t) function farside_saved_shape(checkpoint, team, index, shape, dimensions) &
        bind(c)
      import
      type(c_ptr), value :: checkpoint
      integer(c_int64_t), value :: team
      integer(c_int32_t), value :: index
      integer(c_int64_t), intent(out) :: shape(4)
      integer(c_int32_t), intent(out) :: dimensions
    end function
  end interface

contains

  function farside_error_message() result(message)
    character(len=:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    interface
      type(c_ptr) function c_error_message() bind(c, name="farside_error_message")
        import
      end function

      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface

    call c_f_pointer(c_error_message(), letters, [strlen(c_error_message())])
    allocate (character(len=size(letters)) :: message)
    message = transfer(letters, message)
  end function

end module
