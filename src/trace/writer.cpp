#include "trace/writer.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <cstdlib>
#include <cstring>

#include "base/failure.hpp"
#include "base/output_file.hpp"
#include "trace/format.hpp"

namespace rdmasan::trace {
namespace {

// A failure to set the owner or mode is ignored, because file systems such as shared folders have none.
void empty_and_protect(int fd, const fs::path& path) {
  std::error_code ignored;
  if (own_descriptor(path) || !fs::is_regular_file(path, ignored)) return;
  if (::ftruncate(fd, 0) != 0)
    throw system_failure("cannot empty the trace " + path.string(), "name another file");
  ::fchmod(fd, S_IRUSR | S_IWUSR);
  const char* user = std::getenv("SUDO_UID");
  const char* group = std::getenv("SUDO_GID");
  if (::geteuid() == 0 && user != nullptr && group != nullptr) {
    std::ignore = ::fchown(fd, std::strtoul(user, nullptr, 10), std::strtoul(group, nullptr, 10));
  }
}

}  // namespace

Writer::Writer(const fs::path& path)
    : path_(path),
      file_(claim_output(path, "the trace", S_IRUSR | S_IWUSR)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  empty_and_protect(file_.get(), path);
  std::string header(magic);
  header.append(reinterpret_cast<const char*>(&format_version), sizeof format_version);
  if (!write_all(file_.get(), header)) {
    throw system_failure("cannot write the trace " + path.string(),
                         "name a file in a writable folder with free space");
  }
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

void Writer::accept(const Event& event) {
  if (failure_) return;
  encoder_.append(event, block_);
  if (block_.size() >= target_block_size) flush();
}

void Writer::flush() {
  if (block_.empty()) return;
  std::string compressed(sizeof(BlockHeader) + ZSTD_compressBound(block_.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(compressor_.get(), compressed.data() + sizeof(BlockHeader),
                     compressed.size() - sizeof(BlockHeader), block_.data(), block_.size());
  if (ZSTD_isError(size) != 0 || block_.size() > max_block_size) {
    failure_ = "cannot pack an event for the trace " + path_.string();
  } else {
    const BlockHeader header{static_cast<std::uint32_t>(size), ~static_cast<std::uint32_t>(size)};
    std::memcpy(compressed.data(), &header, sizeof header);
    compressed.resize(sizeof header + size);
    bytes_ += compressed.size();
    if (!write_all(file_.get(), compressed))
      failure_ = system_failure("cannot write the trace " + path_.string()).what();
  }
  block_.clear();
}

void Writer::sync() const { ::fdatasync(file_.get()); }  // a pipe refuses this, and needs none

}  // namespace rdmasan::trace
