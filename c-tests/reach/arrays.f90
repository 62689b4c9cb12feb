! Arrays as Fortran passes them. Each kernel sweeps one against the grain.
module kernels
  implicit none
  real(8), allocatable :: held(:, :)
contains
  subroutine kernel_explicit(n, m, a, b)
    integer, intent(in) :: n, m
    real(8), intent(inout) :: a(n, m)
    real(8), intent(in) :: b(n, m)
    integer :: i, j
    do i = 1, n
      do j = 1, m
        a(i, j) = a(i, j) * 0.5d0 + b(i, j)
      end do
    end do
  end subroutine

  subroutine kernel_assumed_shape(a, b)
    real(8), intent(inout) :: a(:, :)
    real(8), intent(in) :: b(:, :)
    integer :: i, j
    do i = 1, size(a, 1)
      do j = 1, size(a, 2)
        a(i, j) = a(i, j) * 0.5d0 + b(i, j)
      end do
    end do
  end subroutine

  subroutine kernel_allocatable(n, m)
    integer, intent(in) :: n, m
    integer :: i, j
    do i = 1, n
      do j = 1, m
        held(i, j) = held(i, j) * 0.5d0 + i
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer, parameter :: sizes(4) = [0, 1, 7, 131]
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: k, n, m, at
  do k = 1, size(sizes)
    n = sizes(k)
    m = n + 4
    a = reshape([(1d0 / at, at = 1, n * m)], [n, m])
    b = a * a
    held = a
    !dir$ noinline
    call kernel_explicit(n, m, a, b)
    !dir$ noinline
    call kernel_assumed_shape(a, b)
    !dir$ noinline
    call kernel_assumed_shape(a(n:1:-2, :), b(1:n:2, :))
    !dir$ noinline
    call kernel_allocatable(n, m)
    print '(2z17)', sum(a * b), sum(held * b)
  end do
end program
