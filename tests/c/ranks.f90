! The module's ways of passing things: scalars, arrays, sections, names, handlers and absent arguments.
module handlers
  use farside
  implicit none
contains
  integer(c_int32_t) function add_up(context, source, data, bytes, token) bind(c)
    type(c_ptr), value :: context, data, token
    integer(c_int32_t), value :: source
    integer(c_int64_t), value :: bytes
    real(c_double), pointer :: values(:)
    integer(c_int32_t), pointer :: last_source

    call c_f_pointer(context, last_source)
    last_source = source
    call c_f_pointer(data, values, [bytes/8])
    add_up = farside_answer(token, [sum(values)], 8_c_int64_t)
  end function
end module

program ranks
  use farside
  use handlers
  implicit none
  integer, parameter :: i8 = c_int64_t
  integer(c_int32_t) :: rank, size, next, previous, handler, future
  integer(c_int32_t), target :: last_source = -1
  integer(i8) :: cells, counter, task, tasks, counts(16)
  real(c_double) :: matrix(3, 3), total
  real(c_double), asynchronous :: got(3)
  real(c_double), pointer :: own(:)
  integer(c_int32_t), pointer :: gathered(:)
  type(c_ptr) :: address, array
  type(farside_request) :: request
  type(farside_packet) :: packet
  character(len=5) :: text

  call farside_check(farside_join(FARSIDE_THREADS_SINGLE))
  call farside_check(farside_rank(FARSIDE_WORLD, rank))
  call farside_check(farside_size(FARSIDE_WORLD, size))
  next = mod(rank + 1, size)
  previous = mod(rank + size - 1, size)

  call farside_check(farside_allocate(FARSIDE_WORLD, 6_i8, FARSIDE_DOUBLE, cells))
  call farside_check(farside_local(cells, address))
  call c_f_pointer(address, own, [6])
  matrix = reshape([(rank + task, task=1, 9)], [3, 3])
  call farside_check(farside_put(cells, next, 0_i8, matrix(2, :), 24_i8))
  call farside_check(farside_accumulate(cells, 0, 24_i8, matrix(:, 1) - rank, 3_i8, FARSIDE_DOUBLE, &
                                        FARSIDE_SUM, scale=[2d0]))
  call farside_check(farside_barrier(FARSIDE_WORLD))
  call check(all(nint(own(1:3)) == previous + [2, 5, 8]), 'put')
  call farside_check(farside_get_strided(cells, 0, 24_i8, got, FARSIDE_DOUBLE, &
                                         [farside_dimension(3, 1, 1)], 1, request))
  call farside_check(farside_wait(request))
  call check(all(nint(got) == 2*size*[1, 2, 3]), 'accumulate')
  call check(farside_get(cells, 0, 48_i8, got, 8_i8) == FARSIDE_OUT_OF_RANGE, 'status')
  call check(index(farside_error_message(), 'is outside rank 0') > 0, 'message')

  call farside_check(farside_allocate_counter(FARSIDE_WORLD, counter))
  tasks = 0
  do
    call farside_check(farside_next_task(counter, 1, task))
    if (task >= 20) exit
    tasks = tasks + 1
  end do
  call farside_check(farside_all_reduce(FARSIDE_WORLD, tasks, task, 1_i8, FARSIDE_INT64, FARSIDE_SUM))
  call check(task == 20, 'counter')
  call farside_check(farside_all_gatherv(FARSIDE_WORLD, spread(rank, 1, rank + 1), rank + 1_i8, &
                                         FARSIDE_INT32, address, counts))
  call c_f_pointer(address, gathered, [sum(counts(1:size))])
  call check(count(gathered == next) == next + 1, 'all_gatherv')
  call farside_release(address)

  call farside_check(farside_allocate_array(FARSIDE_WORLD, [3_i8, 3_i8], 2, FARSIDE_DOUBLE, &
                                            FARSIDE_BLOCKS_AUTOMATIC, array))
  if (rank == 0) call farside_check(farside_array_put(array, [0_i8, 0_i8], [3_i8, 3_i8], matrix))
  call farside_check(farside_barrier(FARSIDE_WORLD))
  call farside_check(farside_array_get(array, [2_i8, 0_i8], [3_i8, 3_i8], got))
  call check(all(nint(got) == [7, 8, 9]), 'a row of the array is a column here')
  call farside_check(farside_expose_array('matrix'//c_null_char, array, 0))
  call farside_check(farside_free_array(array))

  call farside_check(farside_define('add_up'//c_null_char, add_up, c_loc(last_source), handler))
  call farside_check(farside_call(handler, next, matrix, 72_i8, future))
  call farside_check(farside_result(future, total, 8_i8))
  call farside_check(farside_quiesce(FARSIDE_WORLD))
  call check(nint(total) == 45 + 9*rank .and. last_source == previous, 'handler')

  call farside_check(farside_send(next, 1, word_count=0, data='hello', bytes=5_i8))
  call farside_check(farside_receive(1_i8, FARSIDE_ANY, -1d0, word_capacity=0, data=text, &
                                     capacity=5_i8, packet=packet))
  call check(text == 'hello' .and. packet%sender == previous, 'tagged message')
  call farside_check(farside_finish())
  print '(a, i0, a)', 'rank ', rank, ' passed'
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what

    if (.not. holds) error stop what
  end subroutine
end program
