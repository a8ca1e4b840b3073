#include "explain/kernel/driver_lines.hpp"

#include <array>
#include <cerrno>

#include "base/ascii.hpp"
#include "explain/kernel/patterns.hpp"

namespace rdmasan::explain {
namespace {

// Where a line names its operation.
enum class Names : std::uint8_t {
  in_words,   // those that fit the pattern
  before,     // "DESTROY_CQ(0x401)", just before them
  bracketed,  // "[Destroy QP Cmd", just before them
  subject,    // by name or by opcode
  opcode_in_first_word,
  nowhere
};

// What the pattern's number is.
enum class Code : std::uint8_t { error, firmware_status, completion_status };

struct DriverLine {
  std::string_view module;
  std::string_view tags;  // if there are any, one must come earlier in the message
  std::string_view pattern;
  Trouble trouble = Trouble::failed;  // unless the number says more
  Names names = Names::in_words;
  Code code = Code::error;
};

constexpr std::string_view mlx5_command = "*(0x*";
constexpr std::string_view mlx5_health = "mlx5_core poll_health:* print_health_info:*";
constexpr std::string_view lustre = "*kiblnd_*";

constexpr DriverLine completion_line(std::string_view module, std::string_view tags,
                                     std::string_view pattern) {
  return {module, tags, pattern, Trouble::completion, Names::nowhere, Code::completion_status};
}

// The first that fits applies.
// clang-format off
constexpr auto driver_lines = std::to_array<DriverLine>({
    {"mlx5_core", "", "op_mod(* failed, status ... *(0x#", Trouble::rejected, Names::before, Code::firmware_status},
    {"mlx5_core", "", "timeout. Will cause a leak", Trouble::timed_out, Names::before},
    {"mlx5_core", mlx5_command, "No !done completion", Trouble::timed_out, Names::before},
    {"mlx5_core", mlx5_command, "canceled on out of queue", Trouble::timed_out, Names::before},
    {"mlx5_core", mlx5_command, "timeout while waiting for !command semaphore*", Trouble::timed_out, Names::before},
    {"mlx5_core", mlx5_health, "Fatal error * detected", Trouble::dead},
    {"mlx5_core", mlx5_health, "PCI !slot is unavailable", Trouble::dead},
    {"mlx5_core", "", "health compromised ... miss count", Trouble::dead},
    {"mlx5_core", "", "health recovery failed", Trouble::dead},
    {"mlx5_core", "", "Health issue observed, ... severity(* ERROR:", Trouble::dead},
    {"mlx5_core", "", "Health issue observed, ... severity(* CRITICAL:", Trouble::dead},
    {"mlx5_core", "", "mlx5_pci_err_detected was called", Trouble::dead},
    {"mlx5_core", "", "mlx5_pci_err_detected Device state", Trouble::dead},
    {"mlx5_core", mlx5_health, "synd 0x*", Trouble::dead_detail},
    {"mlx5_core", "", "health recovery succeeded", Trouble::recovered},
    {"mlx5_core", "", "CQ error on !CQN * syndrome 0x1", Trouble::overrun},
    {"mlx5_ib", "", "async reg mr failed. status -#"},
    {"mlx5_ib", "", "Create QP type * failed", Trouble::probed},
    completion_line("mlx5_ib", "", "WC error: # !Message:"),

    {"mlx4_core", "", "command $ !failed: fw status = 0x#", Trouble::rejected, Names::subject, Code::firmware_status},
    {"mlx4_core", "", "command $ timed out (go bit not !cleared)", Trouble::timed_out, Names::subject},
    {"mlx4_core", "", "HW2SW_* failed (-#"},
    {"mlx4_core", "", "SW2HW_* failed (-#"},
    {"mlx4_core", "", "CQ !overrun on CQN", Trouble::overrun},
    {"mlx4_core", "mlx4_core", "Internal error detected*", Trouble::dead},
    {"mlx4_core", "mlx4_core", "device is !going to be reset", Trouble::dead},
    {"mlx4_core", "", "mlx4_restart_one was ended, ret=0", Trouble::recovered},

    {"irdma", "Cmd", "Error][op_code=* status=-#", Trouble::rejected, Names::bracketed},
    {"irdma", "", "critical PE Error, GLPE_CRITERR=*", Trouble::dead},
    {"irdma", "infiniband irdma* ice i40e", "Requesting a reset", Trouble::dead},

    {"bnxt_re", "", "cmdq[* status 0x*", Trouble::rejected, Names::opcode_in_first_word},
    {"bnxt_re", "", "cmdq[* time*", Trouble::timed_out, Names::opcode_in_first_word},
    {"bnxt_re", "", "FW !STALL Detected.", Trouble::dead},
    {"bnxt_re", "", "Failed to !create HW *"},
    {"bnxt_re", "", "Failed to !allocate HW *"},
    {"bnxt_re", "", "Failed to !modify HW QP"},
    {"bnxt_re", "", "Failed to !destroy HW *"},
    {"bnxt_re", "", "Failed to !register user MR ... rc = -#"},

    {"hns_roce_hw_v2", "", "[cmd] token * mailbox $ timeout*", Trouble::timed_out, Names::subject},
    {"hns_roce_hw_v2", "", "[cmd] token * mailbox $ error", Trouble::rejected, Names::subject},
    {"hns_roce_hw_v2", "", "Cmdq IO error, opcode", Trouble::rejected},
    {"hns_roce_hw_v2", "", "DESTROY_* failed (-#"},
    {"hns_roce_hw_v2", "", "failed to !destroy QP, QPN = * ret = -#"},
    {"hns_roce_hw_v2", "", "failed to !destroy mpt, ret = -#"},
    {"hns_roce_hw_v2", "", "failed to !destroy MPT, ret = -#"},
    {"hns_roce_hw_v2", "", "In reset process !RoCE client uninit.", Trouble::dead},
    {"hns_roce_hw_v2", "", "reset done, !RoCE client reinit finished.", Trouble::recovered},

    {"efa", "", "Failed to !process command $ (opcode ... err -#", Trouble::rejected, Names::subject},
    {"efa", "", "Failed to !submit command $ (opcode ... err -#", Trouble::failed, Names::subject},
    {"efa", "completion interrupt", "for !admin cmd $ status", Trouble::timed_out, Names::subject},
    {"efa", "", "Wait for completion !(polling) timeout", Trouble::timed_out},
    {"efa", "", "Admin queue is closed", Trouble::dead},

    {"ko2iblnd", lustre, "Can't !create QP: -#"},
    {"ko2iblnd", lustre, "Failed to !create CQ with * CQEs: -#"},
    {"ko2iblnd", lustre, "Can't !create CQ: -#"},
    {"ko2iblnd", lustre, "Can't !allocate PD: -#"},
    {"ko2iblnd", lustre, "Failed to allocate !ib_fast_reg_mr: -#"},
    {"ko2iblnd", "", "Timed out !RDMA with *@o2ib*", Trouble::unanswered},
    {"ko2iblnd", lustre, "Timed out tx*", Trouble::unanswered},
    {"ko2iblnd", lustre, "ADDR ERROR -#", Trouble::unconnected},
    {"ko2iblnd", lustre, "ROUTE ERROR -#", Trouble::unconnected},
    {"ko2iblnd", lustre, "rejected: no listener", Trouble::unconnected},

    {"ib_ipoib", "", "timing out; * sends ... not completed", Trouble::undrained},
    {"ib_ipoib", "", "RX !drain timing out", Trouble::undrained},
    {"ib_ipoib", "ib*", "transmit timeout: latency", Trouble::unanswered},
    {"ib_ipoib", "", "failed to !create tx qp: -#"},
    {"ib_ipoib", "ib*", "ib_qp_destroy failed"},
    {"ib_ipoib", "ib*", "ib_dealloc_pd failed"},
    completion_line("ib_ipoib", "failed", "event (status=# !wrid=*"),

    {"nvme_rdma", "", "failed to !initialize MR pool sized"},
    {"nvme_rdma", "", "failed to !initialize PI MR pool sized"},
    {"nvme_rdma", "", "rdma connection !establishment failed (-#", Trouble::unconnected},
    {"nvme_rdma", "nvme", "rdma_resolve_addr failed (-#", Trouble::unconnected},
    completion_line("nvmet_rdma", "nvmet_rdma:", "for !CQE ... with status ... (#"),
    completion_line("nvme_rdma", "nvme", "for !CQE ... with status ... (#"),
    {"nvmet_rdma", "", "failed to !create_qp ret* -#"},
    {"nvmet_rdma", "nvmet_rdma:", "failed to !create CQ cqe= * ret= -#"},

    {"ib_iser", "iser:", "Failed to allocate !ib_fast_reg_mr err=-#"},
    completion_line("ib_iser", "iser:", "failure: ... (# !vend_err"),
    {"ib_isert", "", "rdma_create_qp failed for !cma_id -#"},
    {"ib_isert", "isert:", "Unable to !allocate cq"},
    {"ib_isert", "isert:", "failed to !allocate pd, ... ret=-#"},
    completion_line("ib_isert", "isert:", "failure: ... (# !vend_err"),
    {"ib_srp", "", "QP !creation failed for dev * -#"},
    {"ib_srp", "ib_srp*", "ib_alloc_mr() failed."},
    completion_line("ib_srp", "ib_srp*", "status ... (# for !CQE *"),
    {"ib_srpt", "ib_srpt*", "failed to !create CQ cqe= * ret= -#"},
    {"ib_srpt", "", "failed to !create queue pair with sq_size = * (-#"},
    {"rtrs_core", "", "Creating QP failed, err: -#"},
    {"rds_rdma", "", "rds_ib_setup_qp failed (-#"},
    completion_line("rds_rdma", "RDS/IB:", "completion on ... had status #"),
    {"ksmbd", "", "Can't !create RDMA QP: -#"},
    {"cifs", "CIFS:", "rdma_create_qp failed -#"},
});
// clang-format on

struct Opcode {
  std::string_view modules;
  std::uint64_t opcode;
  std::string_view command;
};

constexpr std::string_view mailboxes = "mlx4_core hns_roce_hw_v2";

constexpr auto opcodes = std::to_array<Opcode>({
    {mailboxes, 0xd, "CREATE_MPT"},         {mailboxes, 0xf, "DESTROY_MPT"},
    {mailboxes, 0x16, "CREATE_CQ"},         {mailboxes, 0x17, "DESTROY_CQ"},
    {"hns_roce_hw_v2", 0x70, "CREATE_SRQ"}, {"hns_roce_hw_v2", 0x74, "DESTROY_SRQ"},
    {"mlx4_core", 0x35, "CREATE_SRQ"},      {"mlx4_core", 0x36, "DESTROY_SRQ"},
    {"mlx4_core", 0x19, "RST2INIT_QP"},     {"mlx4_core", 0x1a, "INIT2RTR_QP"},
    {"mlx4_core", 0x1b, "RTR2RTS_QP"},      {"mlx4_core", 0x1c, "RTS2RTS_QP"},
    {"mlx4_core", 0x1e, "2ERR_QP"},         {"mlx4_core", 0x21, "2RST_QP"},
    {"bnxt_re", 0x1, "CREATE_QP"},          {"bnxt_re", 0x2, "DESTROY_QP"},
    {"bnxt_re", 0x3, "MODIFY_QP"},          {"bnxt_re", 0x5, "CREATE_SRQ"},
    {"bnxt_re", 0x6, "DESTROY_SRQ"},        {"bnxt_re", 0x9, "CREATE_CQ"},
    {"bnxt_re", 0xa, "DESTROY_CQ"},         {"bnxt_re", 0xd, "ALLOCATE_MRW"},
    {"bnxt_re", 0xf, "REGISTER_MR"},        {"bnxt_re", 0x10, "DEREGISTER_MR"},
    {"bnxt_re", 0x15, "CREATE_AH"},         {"bnxt_re", 0x16, "DESTROY_AH"},
});

std::string command_named(std::string_view name, std::string_view module) {
  if (!name.starts_with("0x")) return std::string(name.substr(0, name.find('(')));
  const auto* row = std::ranges::find_if(opcodes, [&](const Opcode& known) {
    return known.opcode == leading_number(name.substr(2), 16) && fits_any(module, known.modules);
  });
  return row != opcodes.end() ? std::string(row->command) : "command " + std::string(name);
}

std::string command_in(const DriverLine& row, const Fit& fit, const Words& words,
                       const std::vector<std::string_view>& before) {
  switch (row.names) {
    case Names::before:
      return has(words.previous(), "(0x") ? command_named(words.previous(), row.module) : "";
    case Names::subject: return command_named(fit.subject, row.module);
    case Names::opcode_in_first_word:
      return command_named(words[0].substr(words[0].find('=') + 1), row.module);
    case Names::bracketed: {
      std::string command;
      for (const std::string_view word : before) {
        if (word != "Cmd") command.insert(0, " ").insert(0, word);
        if (word.starts_with('[')) return std::string(stripped(command, "[ "));
      }
      return {};
    }
    default: return {};
  }
}

// mlx4 and mlx5 number these alike. A destroy finds an object in a bad state if another object still uses it.
int error_of_status(std::uint64_t status, Action action) {
  constexpr std::uint64_t resource_busy = 0x6, over_limit = 0x8, bad_state = 0x9, no_resources = 0xf;
  if (status == resource_busy || (status == bad_state && action == Action::destroy)) return EBUSY;
  return status == over_limit || status == no_resources ? ENOMEM : 0;
}

Trouble trouble_of(const Complaint& complaint) {
  if (complaint.trouble != Trouble::failed && complaint.trouble != Trouble::rejected)
    return complaint.trouble;
  const Action action = complaint.operation.action;
  switch (complaint.code) {
    case EBUSY: return action == Action::destroy ? Trouble::busy : complaint.trouble;
    case ENOMEM:
    case ENOSPC: return action == Action::create ? Trouble::exhausted : complaint.trouble;
    case ETIMEDOUT: return Trouble::timed_out;
    case EOPNOTSUPP: return Trouble::probed;
    default: return complaint.trouble;
  }
}

std::string device_in(const std::vector<std::string_view>& before, std::string_view module) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string_view name = stripped(before[i], ":");
    const bool follows_class = i + 1 < before.size() && fits_any(before[i + 1], "infiniband nvme");
    const bool is_interface = module == "ib_ipoib" && name.starts_with("ib");
    if (is_pci_address(name) || (before[i].ends_with(':') && (follows_class || is_interface)))
      return std::string(name);
  }
  return {};
}

}  // namespace

const Patterns& complaint_patterns() {
  static const Patterns patterns(driver_lines);
  return patterns;
}

std::optional<Complaint> read_complaint(const Words& words) {
  const Patterns& patterns = complaint_patterns();
  for (auto fit = patterns.match(words); fit; fit = patterns.match(words, fit->row + 1)) {
    const DriverLine& row = driver_lines[fit->row];
    const std::vector<std::string_view> before = words.before();
    const auto is_tag = [&](std::string_view word) { return fits_any(word, row.tags); };
    if ((!row.tags.empty() && std::ranges::none_of(before, is_tag)) || is_source_code(words, *fit)) continue;

    Complaint complaint{.module = row.module,
                        .device = device_in(before, row.module),
                        .command = command_in(row, *fit, words, before),
                        .trouble = row.trouble,
                        .code = fit->number.value_or(0),
                        .line = words.line_around(fit->length),
                        .length = fit->length};
    complaint.operation =
        operation_named(row.names == Names::in_words ? words_text(words, 0, fit->length) : complaint.command);
    if (row.code == Code::firmware_status)
      complaint.code = error_of_status(complaint.code, complaint.operation.action);
    complaint.trouble = trouble_of(complaint);
    return complaint;
  }
  return std::nullopt;
}

void add_complaint_marks(Marks& marks) {
  for (const DriverLine& row : driver_lines) add_mark_of(row.pattern, marks);
}

}  // namespace rdmasan::explain
