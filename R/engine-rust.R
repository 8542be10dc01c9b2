# Calls a Rust entry point with the named arguments as its request. Rust never raises: it replies
# with a value, an error, or a jump that R began in a callback, which resumes here as itself.
# `on_jump` is first given what was finished by then.
call_rust <- function(entry, ..., progress = FALSE, on_jump = identity) {
  bar <- if (progress) progress_bar()
  on.exit(if (progress) bar$close())
  reply <- entry(list(..., progress = bar$update))
  if (!is.null(reply$jump)) {
    if (!is.null(reply$value)) on_jump(reply$value)
    .External(proflik_resume, reply$jump)
  }
  if (!is.null(reply$error)) {
    raise_rust_error(reply$error)
  }
  reply$value
}

raise_rust_error <- function(error) {
  abort(error$kind, error$message, fields = list(point = error$point))
}

# The entry points. Each names its routine, so that R CMD check can verify the registration.
rs_aliased_columns <- function(request) .Call(wrap__rs_aliased_columns, request)
rs_anchored_loadings <- function(request) .Call(wrap__rs_anchored_loadings, request)
rs_best_anchors <- function(request) .Call(wrap__rs_best_anchors, request)
rs_chi_square_cutoff <- function(request) .Call(wrap__rs_chi_square_cutoff, request)
rs_chi_square_tail <- function(request) .Call(wrap__rs_chi_square_tail, request)
rs_columns_holding <- function(request) .Call(wrap__rs_columns_holding, request)
rs_covariance_entries <- function(request) .Call(wrap__rs_covariance_entries, request)
rs_derivatives <- function(request) .Call(wrap__rs_derivatives, request)
rs_differences <- function(request) .Call(wrap__rs_differences, request)
rs_dominance <- function(request) .Call(wrap__rs_dominance, request)
rs_covariance_products <- function(request) .Call(wrap__rs_covariance_products, request)
rs_draw <- function(request) .Call(wrap__rs_draw, request)
rs_exact_deviances <- function(request) .Call(wrap__rs_exact_deviances, request)
rs_exact_laws <- function(request) .Call(wrap__rs_exact_laws, request)
rs_extended_point <- function(request) .Call(wrap__rs_extended_point, request)
rs_fixed_covariance <- function(request) .Call(wrap__rs_fixed_covariance, request)
rs_fixed_effects <- function(request) .Call(wrap__rs_fixed_effects, request)
rs_fixed_sensitivity <- function(request) .Call(wrap__rs_fixed_sensitivity, request)
rs_genomic_diagonal <- function(request) .Call(wrap__rs_genomic_diagonal, request)
rs_genomic_matrix <- function(request) .Call(wrap__rs_genomic_matrix, request)
rs_genotype_entries <- function(request) .Call(wrap__rs_genotype_entries, request)
rs_has_exact_law <- function(request) .Call(wrap__rs_has_exact_law, request)
rs_inbreeding <- function(request) .Call(wrap__rs_inbreeding, request)
rs_invert <- function(request) .Call(wrap__rs_invert, request)
rs_invert_dense <- function(request) .Call(wrap__rs_invert_dense, request)
rs_latent_errors <- function(request) .Call(wrap__rs_latent_errors, request)
rs_latent_estimates <- function(request) .Call(wrap__rs_latent_estimates, request)
rs_log_cholesky <- function(request) .Call(wrap__rs_log_cholesky, request)
rs_loglik <- function(request) .Call(wrap__rs_loglik, request)
rs_marker_sums <- function(request) .Call(wrap__rs_marker_sums, request)
rs_matrix_summary <- function(request) .Call(wrap__rs_matrix_summary, request)
rs_missed_modes <- function(request) .Call(wrap__rs_missed_modes, request)
rs_normals_per_draw <- function(request) .Call(wrap__rs_normals_per_draw, request)
rs_null_deviances <- function(request) .Call(wrap__rs_null_deviances, request)
rs_open_errors <- function(request) .Call(wrap__rs_open_errors, request)
rs_open_mixed <- function(request) .Call(wrap__rs_open_mixed, request)
rs_open_rows <- function(request) .Call(wrap__rs_open_rows, request)
rs_open_tape <- function(request) .Call(wrap__rs_open_tape, request)
rs_pack_genotypes <- function(request) .Call(wrap__rs_pack_genotypes, request)
rs_pedigree_inverse <- function(request) .Call(wrap__rs_pedigree_inverse, request)
rs_pedigree_order <- function(request) .Call(wrap__rs_pedigree_order, request)
rs_predictions <- function(request) .Call(wrap__rs_predictions, request)
rs_profile <- function(request) .Call(wrap__rs_profile, request)
rs_profile_at <- function(request) .Call(wrap__rs_profile_at, request)
rs_quantity_values <- function(request) .Call(wrap__rs_quantity_values, request)
rs_region <- function(request) .Call(wrap__rs_region, request)
rs_relationship <- function(request) .Call(wrap__rs_relationship, request)
rs_restarts <- function(request) .Call(wrap__rs_restarts, request)
rs_run_tape <- function(request) .Call(wrap__rs_run_tape, request)
rs_structure <- function(request) .Call(wrap__rs_structure, request)
rs_subject_modes <- function(request) .Call(wrap__rs_subject_modes, request)
rs_subjects_apart <- function(request) .Call(wrap__rs_subjects_apart, request)
rs_tally_genotypes <- function(request) .Call(wrap__rs_tally_genotypes, request)
rs_tape_values <- function(request) .Call(wrap__rs_tape_values, request)
rs_threshold_density <- function(request) .Call(wrap__rs_threshold_density, request)
rs_tied_denominators <- function(request) .Call(wrap__rs_tied_denominators, request)
