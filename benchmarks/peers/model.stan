// The 2019 model, vectorised and with the classes summed out. study.py describes the data.
data {
  int people, trials, slots, n_w, n_u, K, cpt_count, mixture, centred, correlated;
  array[K] int latent_row;
  vector[K] mu_mean, mu_sd, sigma_mean, sigma_sd;
  real lkj_eta;
  array[people + 1] int first_trial;
  matrix[trials, 3] moments;
  array[n_w] int w_person;
  vector[n_w] log_odds;
  array[n_u] int u_person;
  vector[n_u] log_size, is_loss;
  array[slots, trials] int plus, minus, outcome;
}
transformed data {
  vector[n_u] u_sign = 1 - 2 * is_loss;
  array[trials] int chosen = ones_int_array(trials);
  matrix[K, 8] to_all = identity_matrix(8)[latent_row];
  int cpt_size = correlated ? cpt_count : 1;
  int mvs_size = correlated && mixture ? K - cpt_count : 1;
  int weighted = sum(to_all[:, 2:3]) > 0;
  array[slots] vector[trials] unweighted;
  for (s in 1:slots) unweighted[s] = inv_logit(log_odds[plus[s]]) - inv_logit(log_odds[minus[s]]);
}
parameters {
  vector[K] mu;
  vector<lower=0>[K] sigma;
  cholesky_factor_corr[cpt_size] cpt_factor;
  cholesky_factor_corr[mvs_size] mvs_factor;
  array[mixture] real<lower=0, upper=1> share;
  matrix[people, K] person_values;
}
model {
  mu ~ normal(mu_mean, mu_sd);
  sigma ~ normal(sigma_mean, sigma_sd);
  matrix[K, K] factor = diag_matrix(sigma);
  if (correlated) {
    cpt_factor ~ lkj_corr_cholesky(lkj_eta);
    factor[:cpt_count, :cpt_count] = diag_pre_multiply(sigma[:cpt_count], cpt_factor);
  }
  if (correlated && mixture) {
    mvs_factor ~ lkj_corr_cholesky(lkj_eta);
    factor[cpt_count + 1:, cpt_count + 1:] = diag_pre_multiply(sigma[cpt_count + 1:], mvs_factor);
  }
  // Written so that `stanc --O1 --debug-mem-patterns` gives the long vectors the fast layout.
  matrix[people, 8] latent;
  if (centred) {
    to_vector(mdivide_left_tri_low(factor, person_values' - rep_matrix(mu, people))) ~ std_normal();
    target += -people * sum(log(diagonal(factor)));
    latent = person_values * to_all;
  } else {
    to_vector(person_values) ~ std_normal();
    latent = (rep_matrix(mu', people) + person_values * factor') * to_all;
  }
  matrix[people, 8] positive = exp(latent);
  vector[n_u] u = u_sign .* exp(latent[u_person, 5] + positive[u_person, 1] .* log_size
                                + latent[u_person, 4] .* is_loss);
  vector[trials] cpt = rep_vector(0, trials);
  if (weighted) {
    vector[n_w] w = inv_logit(latent[w_person, 3] + positive[w_person, 2] .* log_odds);
    for (s in 1:slots) cpt += (w[plus[s]] - w[minus[s]]) .* u[outcome[s]];
  } else {
    for (s in 1:slots) cpt += unweighted[s] .* u[outcome[s]];
  }
  if (mixture) {
    matrix[3, people] beta = diag_post_multiply(latent[:, 5:7]', positive[:, 8]);
    beta[1] = positive[:, 8]';  // the mean has the weight 1
    for (i in 1:people) {
      int a = first_trial[i];
      int b = first_trial[i + 1] - 1;
      target += log_mix(share[1], bernoulli_logit_lpmf(chosen[a:b] | cpt[a:b]),
                        bernoulli_logit_glm_lpmf(chosen[a:b] | moments[a:b], 0, beta[:, i]));
    }
  } else {
    chosen ~ bernoulli_logit(cpt);
  }
}
generated quantities {
  matrix[cpt_size, cpt_size] cpt_correlation = multiply_lower_tri_self_transpose(cpt_factor);
  matrix[mvs_size, mvs_size] mvs_correlation = multiply_lower_tri_self_transpose(mvs_factor);
}
