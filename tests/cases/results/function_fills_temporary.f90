! A function's own loop may step by 0, or leave out elements of its result that the caller does not use.
! same: $FC -O2 $FILE && ./a.out
module results
  implicit none
contains
  pure function raised(x, m, inc) result(values)
    integer(8), intent(in) :: m, inc
    real(8), intent(in) :: x(*)
    real(8) :: values(m)
    integer(8) :: j

    do j = 1, m
      values(j) = x(1 + (j - 1) * inc) + 1
    end do
  end function

  subroutine raise(a, r, n, m, inc)
    integer(8) :: n, m, inc, i, j
    real(8) :: a(m, n), r(n)

    do i = 1, n
      associate (new => raised(r, m, inc))
        do j = 1, m
          r(1 + (j - 1) * inc) = new(j)
        end do
      end associate
    end do
    do i = 1, m
      do j = 1, n
        a(i, j) = a(i, j) * 2 + j
      end do
    end do
  end subroutine

  pure function quotients(d, m) result(values)
    integer(8), intent(in) :: m
    integer, intent(in) :: d(m)
    integer :: values(m)
    integer(8) :: j

    do j = 1, m
      if (d(j) /= 0) values(j) = 100 / d(j)
    end do
  end function

  subroutine divide(a, r, n, m, d)
    integer(8) :: n, m, i, j
    real(8) :: a(m, n), r(n)
    integer :: d(m, n)

    do i = 1, n
      r(i) = sum(merge(quotients(d(:, i), m), 0, d(:, i) /= 0))
    end do
    do i = 1, m
      do j = 1, n
        a(i, j) = a(i, j) * 2 + j
      end do
    end do
  end subroutine
end module

program main
  use results
  implicit none
  real(8) :: a(64, 300), r(300)
  integer :: d(64, 300), i
  integer(8) :: zero

  zero = command_argument_count()
  a = 1
  r = 1
  d = reshape([(mod(i, 5), i = 1, size(d))], shape(d))
  call raise(a, r, 300_8, 64 + zero, zero)
  print *, sum(a), sum(r)
  call divide(a, r, 300_8, 64 + zero, d)
  print *, sum(a), sum(r)
end program
