! Assignments that flang leaves to its runtime, and temporaries that must stay, hide no loop over time.
! same: export LXFORM_FLAGS='--auto --force'; $FC -O2 $FILE && ./a.out
! holds: lxform fc -O2 -c $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2> said && for line in 16 38; do grep -q "f90:$line:.*Schedule.*skew" said || exit; done && ! grep 'f90:[1-6][0-9]:.*Cannot analyse' said
module plates
  implicit none
  type plate
    real(8), allocatable :: u(:, :), v(:, :)
  end type
contains
  ! In the first step `u` may have another shape, or other bounds, or none.
  subroutine whole(u, v, w, n, m, steps)
    real(8), allocatable :: u(:, :), v(:, :), w(:, :)
    integer :: n, m, steps, t, i, j

    if (.not. allocated(u)) u = w
    do t = 1, steps
      do j = 2, m - 1
        do i = 2, n - 1
          v(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))/4
        end do
      end do
      u = v
    end do
  end subroutine

  subroutine parts(p, n, m, steps)
    type(plate) :: p
    integer :: n, m, steps, t
    do t = 1, steps
      p%v(2:n - 1, 2:m - 1) = (p%u(1:n - 2, 2:m - 1) + p%u(3:n, 2:m - 1) + p%u(2:n - 1, 1:m - 2) + p%u(2:n - 1, 3:m))/4
      p%u(2:n - 1, 2:m - 1) = p%v(2:n - 1, 2:m - 1)
    end do
  end subroutine

  subroutine in_place(u, n, m, steps)
    integer :: n, m, steps, t
    real(8) :: u(n, m)
    do t = 1, steps
      u(2:n - 1, 2:m - 1) = (u(1:n - 2, 2:m - 1) + u(3:n, 2:m - 1) + u(2:n - 1, 1:m - 2) + u(2:n - 1, 3:m))/4
    end do
  end subroutine

  ! The two may be one array, or overlap.
  subroutine pointers(u, v, n, m, steps)
    real(8), pointer, contiguous :: u(:, :), v(:, :)
    integer :: n, m, steps, t, i, j

    do t = 1, steps
      do j = 2, m - 1
        do i = 2, n - 1
          v(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))/4
        end do
      end do
      u(2:n - 1, 2:m - 1) = v(2:n - 1, 2:m - 1)
    end do
  end subroutine

  ! `next` gets its shape in the first step. Without a step, `p` need not be there.
  subroutine late(p, next, steps)
    type(plate), optional :: p
    real(8), allocatable :: next(:, :)
    integer :: steps, t
    do t = 1, steps
      next = p%u*0.75d0 + p%v
      p%u = next - p%u/t
    end do
  end subroutine

  subroutine clip(a, limit)
    real(8) :: a(:, :), limit(:)
    integer :: i
    do i = 1, size(a, 1)
      where (a(i, :) > limit(i))
        a(i, :) = limit(i)
      elsewhere (a(i, :) < limit(i)/3)
        a(i, :) = a(1, :) + a(i, 1)
      elsewhere
        a(i, :) = a(i, size(a, 2):1:-1)/2
      end where
    end do
  end subroutine

  subroutine fill(a, first, n, m)
    real(8), allocatable, intent(out) :: a(:, :)
    integer :: first, n, m, at
    allocate (a(first:n, first:m))
    a = reshape([(mod(at*37, 101)/101d0, at=1, size(a))], shape(a))
  end subroutine

  subroutine show(a)
    real(8) :: a(:, :)
    integer :: at
    print '(2i5,z17)', shape(a), sum(reshape(a, [size(a)])*[(at, at=1, size(a))])
  end subroutine
end module

program main
  use plates
  implicit none
  real(8), allocatable :: u(:, :), v(:, :)
  real(8), allocatable, target :: w(:, :)
  real(8), pointer, contiguous :: left(:, :), right(:, :)
  type(plate) :: p
  integer :: n, m, steps, first, other
  do n = 0, 60, 20
    m = n + n/4
    do steps = 0, 22, 11
      do first = 0, 1
        do other = 0, 1
          call fill(u, first, n, m); call fill(v, other, n + first - other, m + first - other); call fill(w, 1, n + 2, m)
          !dir$ noinline
          call whole(u, v, w, n - 1, m - 1, steps)
          call show(u); deallocate (u)
          !dir$ noinline
          call whole(u, v, w, n - 1, m - 1, steps)
          call show(u); print *, lbound(u)
          call fill(p%u, first, n, m); call fill(p%v, other, n, m)
          !dir$ noinline
          call parts(p, n, m, steps)
          call show(p%u); call fill(w, 1, n, 2*m + 1)
          left => w(:, :m); right => w(:, 1 + first + other*m:)
          !dir$ noinline
          call pointers(left, right, n, m, steps)
          call show(w)
        end do
      end do
      !dir$ noinline
      call in_place(w, n, m, steps)
      call show(w); deallocate (u)
      !dir$ noinline
      call late(next=u, steps=0)
      !dir$ noinline
      call late(p, u, steps)
      call show(p%u); call fill(w, 1, n, m + 1)
      !dir$ noinline
      call clip(w(:, 2:), w(:, 1))
      call show(w)
    end do
  end do
end program
