! flang's parallel regions are reached as clang's are, also under collapse and with shares that are empty.
! holds: flang-22 -O2 -fopenmp $FILE -o plain && lxform fc -O2 -fopenmp $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2> said && export OMP_NUM_THREADS=3 && ./plain > expected && ./a.out | cmp - expected && [ $(grep -c 'Schedule.*interchange' said) = 2 ]
module products
  implicit none
contains
  subroutine twice(c, a, b)
    integer :: c(:, :), a(:, :), b(:, :), i, j, k
    !$omp parallel do private(i, k)
    do i = 1, size(c, 1)
      do j = 1, size(c, 2)
        c(i, j) = c(i, j) + a(i, j)
      end do
    end do
    !$omp parallel do collapse(2) private(k)
    do j = 1, size(c, 2)
      do i = 1, size(c, 1)
        do k = 1, size(a, 2)
          c(i, j) = c(i, j) + a(i, k)*b(k, j)
        end do
      end do
    end do
  end subroutine
end module

program main
  use products
  implicit none
  integer, parameter :: n = 200
  integer :: a(n, n), b(n, n), c(n, n), at
  a = reshape([(mod(at*37, 101), at=1, n*n)], [n, n])
  b = transpose(a)
  c = 0
  call twice(c, a, b)
  call twice(c(:1, :2), a, b)
  call twice(c(:0, :), a, b)
  call twice(c(::2, :), a, b)
  print *, sum(int(c, 8)*a)
end program
