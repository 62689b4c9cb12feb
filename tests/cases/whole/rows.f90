! Copies of rows, work arrays and temporaries in a derived type's loops hide no nest. The two sides may overlap.
! same: export LXFORM_FLAGS='--auto --force'; $FC -O2 $FILE && ./a.out
! holds: lxform fc -O2 -c $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2> said && grep -q 'f90:14:.*Schedule' said && ! grep 'f90:[1-4][0-9]:.*Cannot analyse' said
module grids
  implicit none
  type grid
    integer :: n
    real(8), allocatable :: v(:, :), w(:, :)
  end type
contains
  subroutine copy(g)
    type(grid) :: g
    integer :: i
    do i = 1, g%n
      g%v(i, :) = g%w(g%n + 1 - i, :)
    end do
  end subroutine

  subroutine slide(u, n)
    integer :: n, i, u(n, n, 3)
    do i = 2, n
      u(i, 2:n, :) = u(i, 1:n - 1, :)
      u(i - 1, :, 1) = u(n:1:-1, i, 1)
    end do
  end subroutine

  subroutine accumulate(g)
    type(grid) :: g
    integer :: i, k
    do i = 1, g%n
      do k = 1, g%n
        g%v(i, :) = g%v(i, :) + g%w(i, k)*g%w(k, :)
      end do
    end do
  end subroutine

  subroutine work(a, n, m)
    integer :: n, m, i, j
    real(8) :: a(n, m)
    real(8), allocatable :: t(:)
    do i = 1, n
      allocate (t(0:m))
      t(0) = 0
      do j = 1, m
        t(j) = t(j - 1)/2 + a(i, j)
      end do
      do j = 1, m
        a(i, j) = t(m + 1 - j)
      end do
      deallocate (t)
    end do
  end subroutine
end module

program main
  use grids
  implicit none
  type(grid) :: g
  integer, allocatable :: u(:, :, :)
  integer :: n, at
  do n = 0, 70, 7
    g%n = n
    g%w = reshape([(mod(at*37, 101)/101d0, at=1, n*n)], [n, n]); g%v = g%w + 1
    u = reshape([(at, at=1, 3*n*n)], [n, n, 3])
    !dir$ noinline
    call copy(g)
    !dir$ noinline
    call accumulate(g)
    !dir$ noinline
    call work(g%v, n, n)
    !dir$ noinline
    call slide(u, n)
    print '(4z17)', g%v
    print *, u
  end do
end program
