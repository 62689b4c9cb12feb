! A function's result is computed from a local array, which is gone by the time that the caller reads the result.
! same: $FC -O2 $FILE && ./a.out
module profiles
  implicit none
contains
  pure function profile(x, m) result(values)
    real(8), intent(in) :: x
    integer, intent(in) :: m
    real(8) :: values(m), work(6)
    integer :: j

    do j = 1, 6
      work(j) = x * j
    end do
    values = work(1:m) + 1
  end function

  subroutine peaks(a, r, n, m)
    integer :: n, m, i, j
    real(8) :: a(n, m), r(n)

    do i = 1, n
      r(i) = maxval(profile(r(i), m))
    end do
    do i = 1, n
      do j = 1, m
        a(i, j) = a(i, j) * 2 + j
      end do
    end do
  end subroutine
end module

program main
  use profiles
  real(8) :: a(300, 6), r(300)

  a = 1
  r = [(i, i = 1, 300)]
  call peaks(a, r, 300, 6 - command_argument_count())
  print *, sum(a), sum(r)
end program
