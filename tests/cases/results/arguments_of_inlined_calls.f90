! flang's type tags say that two arguments differ, which holds only within one call. What one call of
! `carry` writes as `to`, the next reads as `from`.
! holds: flang-22 -O0 $FILE -o plain && lxform fc -O2 $FILE && [ "$(./plain)" = "$(./a.out)" ]
module grids
contains
  subroutine carry(from, to)
    real(8) from, to
    to = to + from / 2
  end

  subroutine run(n, c)
    real(8) c(n, n)
    do i = 1, n
      do j = 1, n
        c(i, j) = c(i, j) + 1
      end do
    end do
    print *, n
    do i = 2, n
      call carry(c(i - 1, 1), c(i, 1))
    end do
  end
end

use grids
real(8) :: c(300, 300) = 3
integer, volatile :: n = 300
call run(n, c)
print *, sum(c)
end
