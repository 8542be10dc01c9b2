# pkgdown's default, docs/, holds the pages for contributors.
destination: site

template:
  bootstrap: 5

reference:
  - title: Any likelihood
    contents:
      - profile_lik
      - observation-models
      - compiled-models
      - differential-equations
      - population-models
      - read_sbml
      - read_petab
      - fitted-models
      - as_lik_model
      - profile_control
      - costly-models
  - title: Pedigrees and relationship matrices
    contents:
      - starts_with("pedigree_")
      - covariance-structures
      - latent-traits
      - breeding_values
      - breeding_differences
      - genotypes
      - genomic_matrix
      - marker_effects
      - single_step
      - mixed-methods
      - anova.lik_profile
      - relationship_matrix
      - simulate_pedigree
      - starts_with("read_")
  - title: The result
    contents:
      - lik_profile
      - lik_profile-accessors
      - print.lik_profile
      - autoplot.lik_profile
      - predict.lik_profile
      - adjusted-means
      - VarCorr.lik_profile
      - model.frame.lik_profile
      - profile_at
      - profile_checks
      - profile_trace
      - update.lik_profile
      - last_profile
      - saved-results
      - profile_compare
      - profile_calibrate
      - profile_identifiable
      - profile_region

articles:
  - title: Tutorials
    navbar: ~
    contents:
      - proflik
      - derived-quantity
      - variance-component
      - animal-model
      - genotypes
      - field-trials
      - binary-trait
      - pharmacokinetics
      - calibration
