! flang's temporary arrays do not hide a nest, even if an assignment needs the old values of other elements.
! holds: flang-22 -O2 $FILE -o plain && lxform fc -O2 $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2> said && ./plain > expected && ./a.out | cmp - expected && for line in 12 22 30 33; do grep -q "f90:$line:.*Schedule" said || exit; done && ! grep 'f90:3[0-9]:.*malloc' said
module sweeps
  implicit none
contains
  subroutine greatest(c, a, b)
    real, intent(out) :: c(:, :)
    real, intent(in) :: a(:, :), b(:, :)
    integer :: i, j

    ! A reduction of an expression.
    do j = 1, size(c, 2)
      do i = 1, size(c, 1)
        c(i, j) = maxval(a(i, :) + b(:, j))
      end do
    end do
  end subroutine

  subroutine masked(c, b)
    real :: c(:, :), b(:, :)
    integer :: i
    do i = 1, size(c, 1)
      where (c(i, :) < 1.5) c(i, :) = c(i, :) + b(i, :)
    end do
  end subroutine

  subroutine needed(c, n, order)
    real :: c(:, :)
    integer :: i, n, order(:)
    do i = 1, n
      c(i, 2:n) = c(i, 1:n - 1) + 1
    end do
    do i = 1, n
      where (c(i, n:1:-1) < 2.5) c(i, :) = c(i, :) * 3
    end do
    do i = 1, n
      c(i, :) = c(i, order) + 1
    end do
  end subroutine
end module

program main
  use sweeps
  implicit none
  integer, parameter :: n = 420
  real :: a(n, n), c(n, n)
  integer :: at
  a = reshape([(mod(at*37, 101)/101.0, at=1, n*n)], [n, n])
  call greatest(c, a(:, :0), a(:0, :))
  print *, c(1, 1)
  call greatest(c, a(:, :9), a(:9, :))
  call masked(c, a)
  print *, sum(real(c, 8))
  call needed(c, n, [(mod(at*7, n) + 1, at=1, n)])
  print *, sum(real(c, 8)*a)
end program
