// Reading members of a zip archive, within limits on what they inflate to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/io/failure.hpp"

#ifdef FLOPWISE_HAVE_LIBZIP
#include <zip.h>
#endif

namespace flopwise::detail {

/// The most bytes of text that describe one model.
inline constexpr std::size_t largest_text = std::size_t{256} << 20;

/// What messages call an archive, such as ".keras", and what to count instead where libzip is missing.
struct ArchiveKind {
  const char* ending;
  const char* text_member;
};

#ifdef FLOPWISE_HAVE_LIBZIP
/// Several threads may read from one.
class ZipArchive {
 public:
  ZipArchive(const std::filesystem::path& path, ArchiveKind kind)
      : archive_(zip_open(path.string().c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) fail_import("the " + std::string(kind.ending) + " archive is truncated or damaged");
    // Frameworks do not compress their members, and text that a tool compresses shrinks to a fiftieth at best.
    most_inflated_ = std::max<std::uint64_t>(std::uint64_t{4} << 20, 200 * std::filesystem::file_size(path));
  }

  [[nodiscard]] std::vector<std::string> names() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> all;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i)
      if (const char* name = zip_get_name(archive_.get(), static_cast<zip_uint64_t>(i), 0)) all.emplace_back(name);
    return all;
  }

  /// The size that the directory states for a member, if there is one of that name.
  [[nodiscard]] std::optional<std::uint64_t> size_of(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    zip_stat_t facts;
    if (zip_stat(archive_.get(), name.c_str(), 0, &facts) != 0) return std::nullopt;
    return facts.size;
  }

  /// A whole member, whose checksum is checked. Messages call it `label`.
  [[nodiscard]] std::string text(const std::string& name, const std::string& label) const {
    const std::lock_guard lock(mutex_);
    std::string all;
    append(open(name, label), label, std::min<std::uint64_t>(largest_text, most_inflated_) + 1, all);
    if (all.size() > largest_text) fail_import(label + " in the archive is larger than the limit of 256 MiB");
    if (all.size() > most_inflated_) refuse_inflating(label);
    return all;
  }

  /// `count` bytes of a member, from `offset` on.
  [[nodiscard]] std::string bytes(const std::string& name, std::uint64_t offset, std::uint64_t count) const {
    const std::lock_guard lock(mutex_);
    const std::string label = in_quotes(name);
    if (offset > most_inflated_ || count > most_inflated_ - offset) refuse_inflating(label);
    Member member = open(name, label);
    std::string part;
    // A compressed member can only be read from its start.
    if (offset > 0 && zip_fseek(member.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0) {
      member = open(name, label);
      append(member, label, offset, part);
      part.clear();
    }
    append(member, label, count, part);
    if (part.size() < count) fail_import(label + " in the archive is too short");
    return part;
  }

 private:
  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  [[nodiscard]] Member open(const std::string& name, const std::string& label) const {
    Member member(zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose);
    if (!member) fail_import("cannot open " + label + " in the archive: " + zip_strerror(archive_.get()));
    return member;
  }

  /// Reads on until `to` has `most` bytes or the member ends. No size that the archive states is trusted.
  static void append(const Member& member, const std::string& label, std::uint64_t most, std::string& to) {
    std::string block(std::min<std::uint64_t>(most, 1U << 16U), '\0');
    while (to.size() < most) {
      const zip_int64_t count =
          zip_fread(member.get(), block.data(), std::min<std::uint64_t>(block.size(), most - to.size()));
      if (count < 0) fail_import(label + " in the archive is damaged: " + zip_file_strerror(member.get()));
      if (count == 0) return;
      to.append(block, 0, static_cast<std::size_t>(count));
    }
  }

  [[noreturn]] static void refuse_inflating(const std::string& label) {
    fail_import(label + " inflates to more than the limit of 200 times the archive's size");
  }

  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  std::uint64_t most_inflated_ = 0;
  mutable std::mutex mutex_;
};
#else
/// Without libzip, no archive can be opened.
class ZipArchive {
 public:
  ZipArchive(const std::filesystem::path& /*path*/, ArchiveKind kind) {
    fail_import("this build lacks libzip, which " + std::string(kind.ending) +
                " files need; unzip the file and count its " + kind.text_member);
  }
  [[nodiscard]] std::vector<std::string> names() const { return {}; }
  [[nodiscard]] std::optional<std::uint64_t> size_of(const std::string&) const { return {}; }
  [[nodiscard]] std::string text(const std::string&, const std::string&) const { return {}; }
  [[nodiscard]] std::string bytes(const std::string&, std::uint64_t, std::uint64_t) const { return {}; }
};
#endif

}  // namespace flopwise::detail
