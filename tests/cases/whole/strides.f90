! Assumed-shape arguments get new loops whatever their strides are: odd, negative or another's multiple.
! same: $FC -O2 $FILE && ./a.out
! holds: LXFORM_FLAGS='--auto --stats' lxform fc -O2 $FILE && LXFORM_STATS=stats ./a.out > /dev/null && grep 'product.*"calls":3,"new":3' stats && grep 'carry.*"calls":8,"new":4' stats
module sums
  implicit none
contains
  subroutine product(c, a, b)
    real(8) :: c(:, :), a(:, :), b(:, :)
    integer :: i, j
    do i = 1, size(c, 1)
      do j = 1, size(c, 2)
        c(i, j) = c(i, j) + sum(a(i, :)*b(:, j))
      end do
    end do
  end subroutine

  ! Targets may overlap.
  subroutine carry(c, a)
    complex, target :: c(:, :), a(:, :)
    integer :: i, j
    do i = 2, size(c, 1)
      do j = 2, size(c, 2)
        c(i, j) = c(i - 1, j)/2 + c(i, j - 1)/4 + a(i, j)
      end do
    end do
  end subroutine
end module

program main
  use sums
  implicit none
  integer, parameter :: n = 200
  real(8) :: a(n, n), b(n, n), c(n, n)
  complex, target :: z(n, n), w(n, n)
  integer :: at, s
  a = reshape([(mod(at*37, 101)/101d0, at=1, n*n)], [n, n]); b = transpose(a); c = 1
  z = cmplx(a, b); w = z
  !dir$ noinline
  call product(c(1:n:3, :), a(n:1:-3, n:1:-1), b)
  !dir$ noinline
  call product(c(:, n:1:-1), a, b)
  !dir$ noinline
  call product(c(n:1:-1, 1:n:7), transpose(a), b(:, n:1:-7))
  print '(z17)', sum(c*a)
  do s = -3, 3, 2
    !dir$ noinline
    call carry(z(100 - 30*s:100 + 30*s:s, n:1:-1), w(:61, :))
    !dir$ noinline
    call carry(z(100 - 30*s:100 + 30*s:s, n:2:-1), z(101:161, :n - 1))
    print '(2z17)', sum(z*a)
  end do
end program
