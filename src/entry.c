// Registration, and the few lines that let R jump out of a call without crossing Rust's frames.

#include <fenv.h>
#include <setjmp.h>
#include <string.h>

#include <R.h>
#include <R_ext/Rdynload.h>
#include <Rinternals.h>

void R_init_proflik_extendr(DllInfo *dll);

// Resumes a jump that Rust returned. An extendr routine would never release its argument, since the
// jump skips its clean-up, and the token leads to the user's function and data.
static SEXP proflik_resume(SEXP arguments) {
  R_ContinueUnwind(CADR(arguments));
  return R_NilValue;
}

// extendr fills the table of .Call routines, so this one is an .External.
static const R_ExternalMethodDef externals[] = {{"proflik_resume", (DL_FUNC)&proflik_resume, 1},
                                                {NULL, NULL, 0}};

void R_init_proflik(DllInfo *dll) {
  R_registerRoutines(dll, NULL, NULL, NULL, externals);
  R_init_proflik_extendr(dll);
}

static SEXP evaluate(void *call) { return Rf_eval((SEXP)call, R_BaseEnv); }

static SEXP check_interrupt(void *unused) {
  (void)unused;
  R_CheckUserInterrupt();
  return R_NilValue;
}

static void stop_jump(void *target, Rboolean jumping) {
  if (jumping) longjmp(*(jmp_buf *)target, 1);
}

// Returns NULL if R began a jump. The token then holds it, for the caller to resume.
static SEXP shielded(SEXP (*body)(void *), void *data, SEXP token) {
  jmp_buf target;
  if (setjmp(target)) return NULL;
  return R_UnwindProtect(body, data, stop_jump, &target, token);
}

SEXP proflik_evaluate(SEXP call, SEXP token) { return shielded(evaluate, call, token); }

SEXP proflik_check_interrupt(SEXP token) { return shielded(check_interrupt, NULL, token); }

// Each call gets a new vector, because the user's function may keep the one before. `shape` is
// its names or its dimensions.
void proflik_set_argument(SEXP call, const double *values, int count, SEXP shape) {
  SEXP argument = SETCADR(call, Rf_allocVector(REALSXP, count));
  for (int i = 0; i < count; i++) REAL(argument)[i] = values[i];
  Rf_setAttrib(argument, Rf_isInteger(shape) ? R_DimSymbol : R_NamesSymbol, shape);
}

// Whether a number has left the range of the doubles since the last call.
int proflik_range_was_left(void) {
  int raised = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW);
  feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
  return raised != 0;
}

// Returns the value's length, or -1 if it is not numeric. It is copied if the length is `count`.
int proflik_read_numbers(SEXP value, double *numbers, int count) {
  if (!Rf_isNumeric(value)) return -1;
  if (Rf_length(value) != count) return Rf_length(value);
  PROTECT(value);
  SEXP doubles = PROTECT(Rf_coerceVector(value, REALSXP));
  memcpy(numbers, REAL(doubles), count * sizeof(double));
  UNPROTECT(2);
  return count;
}
