// Registration, and the few lines that let R jump out of a call without crossing Rust's frames.

#include <setjmp.h>

#include <R.h>
#include <R_ext/Rdynload.h>
#include <Rinternals.h>

void R_init_proflik_extendr(DllInfo *dll);

void R_init_proflik(DllInfo *dll) { R_init_proflik_extendr(dll); }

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
