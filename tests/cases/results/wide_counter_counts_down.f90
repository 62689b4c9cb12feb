! A wide counter that starts at 1 need not be one of flang's own, which count upwards.
! holds: flang-22 -O0 $FILE -o plain && LXFORM_FLAGS='--schedule "rebuild L1"' lxform fc -O2 $FILE && [ "$(./plain)" = "$(./a.out)" ]
subroutine smear(n, a)
  integer(8) n, i, k
  real(8) a(100, n)
  do k = 1, n
    do i = 1, -n, -1
      a(k - i + 2, 1) = a(k - i + 1, 1) / 2 + 1
    end do
  end do
end

real(8) :: a(100, 30) = 3
integer(8), volatile :: n = 30
call smear(n + 0, a)
print *, a(:, 1)
end
