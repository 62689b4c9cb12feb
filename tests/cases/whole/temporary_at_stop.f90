! A way out of the loop that ends in `stop` still reads the iteration's temporary.
! same: $FC -O2 $FILE && ./a.out
module sweeps
  implicit none
contains
  subroutine mirror(n, a, b, c)
    integer :: n, i, j
    real(8) :: a(n, n), b(n), c(n, n)

    do i = 1, n
      do j = 1, n
        c(i, j) = c(i, j) + 1
      end do
    end do
    do j = 1, n
      associate (sums => a(:, j) + b)
        do i = 1, n
          b(i) = sums(n + 1 - i)/2
        end do
        if (j == 7) then
          print *, sums(1), sums(2)
          stop
        end if
      end associate
    end do
  end subroutine
end module

program main
  use sweeps
  implicit none
  real(8) :: a(40, 40) = 1, b(40) = 2, c(40, 40) = 0
  !dir$ noinline
  call mirror(40, a, b, c)
end program
