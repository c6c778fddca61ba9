#pragma once
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#if __has_include(<sys/mman.h>)
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#else
#include <fstream>
#endif

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

/// A file's bytes, mapped read-only, so that weights which nobody reads never enter memory. Share it through a
/// `shared_ptr` with whatever keeps views of it. Where there is no `mmap`, the file is read.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (status.type() == std::filesystem::file_type::not_found) refuse(path, "no such file");
    if (error) refuse(path, error.message());
    if (std::filesystem::is_directory(status)) refuse(path, "it is a folder");
    if (!std::filesystem::is_regular_file(status)) refuse(path, "it is not a regular file");
    const auto size = static_cast<std::size_t>(std::filesystem::file_size(path, error));
    if (error) refuse(path, error.message());
    if (size > 0) map(path, size);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { unmap(); }

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  /// Takes the pages read so far out of this process's memory; they come back if read again. A system may map a
  /// megabyte around each byte that is touched, so hopping over weights alone does not keep them out.
  void release_pages() const {
#ifdef MADV_DONTNEED
    if (!bytes_.empty()) ::madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
#endif
  }

  /// Asks for read-ahead, which a header of megabytes needs.
  void expect_reading_in_order() const {
#ifdef POSIX_MADV_SEQUENTIAL
    if (!bytes_.empty()) ::posix_madvise(const_cast<char*>(bytes_.data()), bytes_.size(), POSIX_MADV_SEQUENTIAL);
#endif
  }

 private:
  [[noreturn]] static void refuse(const std::filesystem::path& path, const std::string& cause) {
    fail_import("cannot read " + in_quotes(path.string()) + ": " + cause);
  }

#if __has_include(<sys/mman.h>)
  void map(const std::filesystem::path& path, std::size_t size) {
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) refuse(path, std::generic_category().message(errno));
    void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    const int cause = errno;
    ::close(file);
    if (start == MAP_FAILED) refuse(path, std::generic_category().message(cause));
    // A reader hops over the weights; read-ahead would fetch them from disk all the same.
    ::posix_madvise(start, size, POSIX_MADV_RANDOM);
    bytes_ = {static_cast<const char*>(start), size};
  }
  void unmap() {
    if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
#else
  void map(const std::filesystem::path& path, std::size_t size) {
    copy_.resize(size);
    if (!std::ifstream(path, std::ios::binary).read(copy_.data(), static_cast<std::streamsize>(size)))
      refuse(path, "reading failed");
    bytes_ = copy_;
  }
  void unmap() {}
  std::string copy_;
#endif

  std::string_view bytes_;
};

}  // namespace flopwise::detail
