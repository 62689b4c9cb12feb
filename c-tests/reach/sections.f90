! Array syntax as flang compiles it at -O2. Each kernel sweeps an array against the grain.
module kernels
  implicit none
  type field
    integer :: n, m
    real(8), allocatable :: u(:, :), v(:, :)
  end type
contains
  subroutine kernel_sections(a, b, scale)
    real(8), intent(inout) :: a(:, :)
    real(8), intent(in) :: b(:, :)
    real(8), intent(in), optional :: scale(:)
    integer :: i
    if (present(scale)) a(:, 1) = a(:, 1) * scale
    do i = 2, size(a, 1)
      a(i, :) = a(i - 1, :) * 0.5d0 + b(i, :)
    end do
  end subroutine

  subroutine kernel_sum(r, a, x)
    real(8), intent(out) :: r(:)
    real(8), intent(in) :: a(:, :), x(:)
    integer :: i
    do i = 1, size(a, 1)
      r(i) = sum(a(i, :) * x)
    end do
  end subroutine

  subroutine kernel_maxval(r, a)
    real(8), intent(out) :: r(:)
    real(8), intent(in) :: a(:, :)
    r = maxval(a, dim=2)
  end subroutine

  subroutine kernel_concurrent(a, b)
    real(8), intent(inout) :: a(:, :)
    real(8), intent(in) :: b(:, :)
    real(8) :: term
    integer :: i, j
    do concurrent (i = 1:size(a, 1), j = 1:size(a, 2)) local(term)
      term = b(i, j) * j
      a(i, j) = a(i, j) + term
    end do
  end subroutine

  subroutine kernel_solid(a)
    real(8), intent(inout) :: a(0:, 0:, 0:)
    integer :: i, j, k
    do i = 1, ubound(a, 1)
      do j = 0, ubound(a, 2)
        do k = 0, ubound(a, 3)
          a(i, j, k) = a(i - 1, j, k) + (j - k)
        end do
      end do
    end do
  end subroutine

  ! No call gives this one contiguous columns.
  subroutine kernel_strided(r, a)
    real(8), intent(inout) :: r(:)
    real(8), intent(in) :: a(:, :)
    integer :: i
    do i = 1, size(a, 1)
      r(i) = r(i) + sum(a(i, :))
    end do
  end subroutine

  subroutine kernel_parts(f)
    type(field), intent(inout) :: f
    integer :: i, j
    do i = 2, f%n - 1
      do j = 2, f%m - 1
        f%v(i, j) = f%u(i - 1, j) + f%u(i + 1, j) + f%u(i, j - 1) + f%u(i, j + 1)
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer, parameter :: sizes(4) = [0, 1, 7, 131]
  real(8), allocatable :: a(:, :), b(:, :), r(:), top(:), solid(:, :, :), pairs(:, :, :)
  type(field) :: f
  integer :: k, n, m, at
  do k = 1, size(sizes)
    n = sizes(k)
    m = n + 4
    a = reshape([(1d0 / at, at = 1, n * m)], [n, m])
    b = a * a
    r = a(:, 1)
    top = r
    f = field(n, m, a, b)
    !dir$ noinline
    call kernel_sections(a, b, r)
    !dir$ noinline
    call kernel_sum(r, a, [(1d0 * at, at = 1, m)])
    !dir$ noinline
    call kernel_maxval(top, a)
    !dir$ noinline
    call kernel_concurrent(a, b)
    !dir$ noinline
    call kernel_parts(f)
    solid = reshape(a, [n, 8, 6], pad=b)
    !dir$ noinline
    call kernel_solid(solid)
    pairs = reshape(a, [2, n / 2, m])
    !dir$ noinline
    call kernel_strided(top(1:n - 1:2), pairs(2, :, :))
    ! Columns that are not contiguous, columns in reverse, and an absent argument.
    if (n == 7) then
      !dir$ noinline
      call kernel_concurrent(a(n:1:-2, :), b(1:n:2, :))
      !dir$ noinline
      call kernel_concurrent(a(:, m:1:-2), b(:, 1:m:2))
      !dir$ noinline
      call kernel_sections(a, b)
      !dir$ noinline
      call kernel_sum(r(1:n:2), a(1:n:2, 1:n), top)
      ! Strides that are no multiples of one another, and two that are.
      !dir$ noinline
      call kernel_solid(solid(:, 1:8:3, :))
      !dir$ noinline
      call kernel_solid(solid(:, :, 6:1:-1))
      !dir$ noinline
      call kernel_solid(solid(:, 1:8:2, 1:6:2))
      !dir$ noinline
      call kernel_sections(solid(2, :, :), solid(5, :, :))
    end if
    print '(5z17)', sum(a * b), sum(r), sum(top), sum(f%v), sum(solid)
  end do
end program
