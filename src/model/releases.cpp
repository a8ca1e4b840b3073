#include "model/releases.hpp"

#include <algorithm>

namespace rdmasan {
namespace {

struct Pairing {
  std::string_view maker;  // the start of the name of the call that makes an object
  std::string_view release;
};

// These calls make objects that the usual call for their kind does not release.
constexpr auto pairings = std::to_array<Pairing>({
    {"mlx5dv_devx_obj_create", "mlx5dv_devx_obj_destroy"},
    {"mlx5dv_devx_create_eq", "mlx5dv_devx_destroy_eq"},
    {"mlx5dv_devx_alloc_msi_vector", "mlx5dv_devx_free_msi_vector"},
    {"mlx5dv_devx_create_cmd_comp", "mlx5dv_devx_destroy_cmd_comp"},
    {"mlx5dv_devx_create_event_channel", "mlx5dv_devx_destroy_event_channel"},
    {"mlx5dv_alloc_var", "mlx5dv_free_var"},
    {"mlx5dv_var_import", "mlx5dv_var_unimport"},
    {"mlx5dv_pp_alloc", "mlx5dv_pp_free"},
    {"mlx5dv_dek_create", "mlx5dv_dek_destroy"},
    {"mlx5dv_crypto_login_create", "mlx5dv_crypto_login_destroy"},
    {"mlx5dv_sched_node_create", "mlx5dv_sched_node_destroy"},
    {"mlx5dv_sched_leaf_create", "mlx5dv_sched_leaf_destroy"},
    {"mlx5dv_create_flow_matcher", "mlx5dv_destroy_flow_matcher"},
    {"mlx5dv_create_steering_anchor", "mlx5dv_destroy_steering_anchor"},
    {"mlx5dv_dr_domain_create", "mlx5dv_dr_domain_destroy"},
    {"mlx5dv_dr_table_create", "mlx5dv_dr_table_destroy"},
    {"mlx5dv_dr_matcher_create", "mlx5dv_dr_matcher_destroy"},
    {"mlx5dv_dr_rule_create", "mlx5dv_dr_rule_destroy"},
    {"mlx5dv_dr_action_create", "mlx5dv_dr_action_destroy"},
});

}  // namespace

std::string_view user_release_of(Resource resource, const Stack& created) {
  const auto* pairing = std::ranges::find_if(pairings, [&](const Pairing& row) {
    return !created.empty() && created.front().function.starts_with(row.maker);
  });
  return pairing != pairings.end() ? pairing->release : info(resource).user_release;
}

}  // namespace rdmasan
