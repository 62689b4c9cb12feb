! Complex numbers run as vectors, unless the plain build fuses their products unevenly.
! same: export LXFORM_FLAGS='--auto --force'; for cpu in x86-64 native; do $FC -O3 -march=$cpu $FILE && ./a.out || exit; done
! holds: lxform fc -O2 -march=x86-64-v3 -ffp-contract=off -c $FILE -Rpass-analysis=lxform 2> said && for line in 11 23; do grep -q "f90:$line:.*Schedule.*vectorize" said || exit; done
! holds: lxform fc -O2 -march=x86-64-v3 -c $FILE -Rpass-missed=lxform 2>&1 | grep -q 'Cannot analyse.*-ffp-contract=off'
module waves
  implicit none
contains
  subroutine update(c, a, b, n)
    integer :: n, i, j, k
    complex(8) :: c(n, n), a(n, n), b(n, n)
    do j = 1, n
      do k = 1, n
        do i = 1, n
          c(i, j) = c(i, j) + a(i, k)*b(k, j)
        end do
      end do
    end do
  end subroutine

  subroutine overlaps(c, a)
    complex :: c(:, :), a(:, :)
    integer :: i, j
    do i = 1, size(c, 1)
      do j = 1, size(c, 2)
        c(i, j) = dot_product(a(:, i), a(:, j))
      end do
    end do
  end subroutine

  ! Each part of the new value needs both parts of the old.
  subroutine turn(c, by, n)
    integer :: n, i, j
    complex(8) :: c(n, n), by(n)
    do i = 1, n
      do j = 2, n
        c(i, j) = c(i, j)*by(j) + conjg(c(i, j - 1))/by(i)
      end do
    end do
  end subroutine
end module

program main
  use waves
  implicit none
  complex(8), allocatable :: a(:, :), b(:, :), c(:, :)
  complex, allocatable :: y(:, :), z(:, :)
  integer :: n, at
  do n = 1, 61, 15
    a = reshape([(cmplx(1 + mod(at*37, 101), mod(at*11, 53), 8)/101, at=1, n*n)], [n, n])
    b = transpose(a); c = a; y = a; z = a
    !dir$ noinline
    call update(c, a, b, n)
    !dir$ noinline
    call turn(c, a(:, 1), n)
    !dir$ noinline
    call overlaps(y, z)
    !dir$ noinline
    call overlaps(y(::2, ::2), z(n:1:-1, :))
    print '(4z17)', c, y
  end do
end program
