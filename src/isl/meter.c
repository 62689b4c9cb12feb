// Counts isl's arithmetic, in units of about one multiplication of short numbers.
//
// `build.rs` makes isl call `lxform_metered_NAME` in place of each `NAME` below. This is C so that
// it is optimised in every build, since it runs in isl's innermost loops.

#include <stdint.h>

// isl's integer: a short one has its lowest bit set, and a long one is a pointer.
typedef uintptr_t Number;

void isl_ctx_abort(void *context);
void isl_sioimath_mul(Number *product, Number a, Number b);
void isl_sioimath_gcd(Number *divisor, Number a, Number b);
int mp_int_count_bits(void *number);

static _Thread_local int64_t left;
static _Thread_local void *payer;

// Once this much more is done on this thread, all of the context's operations fail.
void lxform_allow_arithmetic(void *context, int64_t amount) {
  payer = context;
  left = amount;
}

int64_t lxform_arithmetic_left(void) { return left; }

static void charge(int64_t amount) {
  if ((left -= amount) < 0 && payer)
    isl_ctx_abort(payer);
}

// The 32-bit digits of a long number, or 0 for a short one.
static int64_t digits(Number number) {
  return number & 1 ? 0 : (mp_int_count_bits((void *)number) + 31) / 32;
}

void lxform_metered_isl_sioimath_mul(Number *product, Number a, Number b) {
  charge(a & b & 1 ? 1 : 8 + digits(a) * digits(b) / 4);
  isl_sioimath_mul(product, a, b);
}

// For long numbers this shifts and subtracts about once for each bit.
void lxform_metered_isl_sioimath_gcd(Number *divisor, Number a, Number b) {
  int64_t longest = digits(a) > digits(b) ? digits(a) : digits(b);
  charge(2 + longest * (48 + 4 * longest));
  isl_sioimath_gcd(divisor, a, b);
}
