// FlatBuffers tables, read by the numbers of their fields. Each read passes the library's verifier first.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/limits.hpp"

namespace flopwise::detail::tflite {

/// The bytes of a file with their verifier. They must start at a multiple of 8, and outlive this.
class FlatFile {
 public:
  FlatFile(std::string_view bytes, const ImportLimits& limits)
      : bytes_(bytes),
        // Weights that lie past 2 GiB are outside the FlatBuffer. Reading is bounded by `spend`, not by the verifier.
        verifier_(start(), std::min<std::size_t>(bytes.size(), std::numeric_limits<std::int32_t>::max() - 1), 64,
                  std::numeric_limits<flatbuffers::uoffset_t>::max()),
        most_bytes_(std::min(limits.bytes, 64 * bytes.size() + (std::size_t{1} << 20))) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] const std::uint8_t* start() const { return reinterpret_cast<const std::uint8_t*>(bytes_.data()); }
  flatbuffers::Verifier& verifier() { return verifier_; }

  static void require(bool verified) {
    if (!verified) refuse_file("the TensorFlow Lite file is cut short or damaged: a part of it lies out of bounds");
  }

  /// Many tables may point at one list, so a small file could otherwise ask for any amount of copying.
  void spend(std::size_t count) {
    if ((spent_ += count) > most_bytes_)
      refuse_file("the file's tables and lists take more than the limit of " + std::to_string(most_bytes_) + " bytes");
  }

 private:
  std::string_view bytes_;
  flatbuffers::Verifier verifier_;
  std::size_t most_bytes_;
  std::size_t spent_ = 0;
};

/// A table, or none: every field of that is absent. A read refuses the file if the field lies out of bounds.
class Table {
 public:
  Table() = default;

  static Table root(FlatFile& file) { return at(file, 0); }

  explicit operator bool() const { return table_ != nullptr; }
  [[nodiscard]] const flatbuffers::Table* raw() const { return table_; }

  static constexpr flatbuffers::voffset_t slot(int field) { return static_cast<flatbuffers::voffset_t>(4 + 2 * field); }

  template <class T>
  [[nodiscard]] T scalar(int field, T absent = {}) const {
    if (table_ == nullptr) return absent;
    FlatFile::require(table_->VerifyField<T>(file_->verifier(), slot(field), sizeof(T)));
    return table_->GetField<T>(slot(field), absent);
  }
  [[nodiscard]] std::int64_t integer(int field, std::int32_t absent = 0) const { return scalar(field, absent); }
  [[nodiscard]] bool flag(int field, bool absent = false) const { return scalar<std::uint8_t>(field, absent) != 0; }

  /// A list of int32.
  [[nodiscard]] Dims integers(int field) const {
    const auto* list = vector<std::int32_t>(field);
    if (list == nullptr) return {};
    file_->spend(list->size() * sizeof(std::int64_t));
    return {list->begin(), list->end()};
  }

  /// The bytes of a string, or of a list of `T`. Nothing is copied.
  template <class T = std::uint8_t>
  [[nodiscard]] std::string_view bytes(int field) const {
    const auto* list = vector<T>(field);
    if (list == nullptr) return {};
    return {reinterpret_cast<const char*>(list->Data()), list->size() * sizeof(T)};
  }
  /// A name, which its reader is expected to copy.
  [[nodiscard]] std::string_view text(int field) const {
    const std::string_view found = bytes(field);
    if (!found.empty()) file_->spend(found.size());
    return found;
  }

  /// Where a field that is an offset points to, or null.
  [[nodiscard]] const void* target(int field) const {
    if (table_ == nullptr) return nullptr;
    FlatFile::require(table_->VerifyOffset(file_->verifier(), slot(field)));
    return table_->GetPointer<const void*>(slot(field));
  }

  [[nodiscard]] Table table(int field) const {
    const std::uint8_t* place = table_ != nullptr ? table_->GetAddressOf(slot(field)) : nullptr;
    return place != nullptr ? at(*file_, position(place)) : Table();
  }

  [[nodiscard]] std::vector<Table> tables(int field) const {
    constexpr std::size_t bytes_of_a_record = 128;
    const auto* list = vector<flatbuffers::uoffset_t>(field);
    std::vector<Table> found;
    if (list == nullptr) return found;
    file_->spend(list->size() * bytes_of_a_record);
    found.reserve(list->size());
    for (std::size_t i = 0; i < list->size(); ++i)
      found.push_back(at(*file_, position(list->Data()) + i * sizeof(flatbuffers::uoffset_t)));
    return found;
  }

 private:
  /// The table that the offset at a position of the file points to.
  static Table at(FlatFile& file, std::size_t position) {
    const std::size_t distance = file.verifier().VerifyOffset(position);
    FlatFile::require(distance != 0);
    const std::uint8_t* start = file.start() + position + distance;
    FlatFile::require(file.verifier().VerifyTableStart(start) && file.verifier().EndTable());
    Table found;
    found.file_ = &file;
    found.table_ = reinterpret_cast<const flatbuffers::Table*>(start);
    return found;
  }

  [[nodiscard]] std::size_t position(const std::uint8_t* place) const {
    return static_cast<std::size_t>(place - file_->start());
  }

  template <class T>
  [[nodiscard]] const flatbuffers::Vector<T>* vector(int field) const {
    const auto* list = static_cast<const flatbuffers::Vector<T>*>(target(field));
    FlatFile::require(list == nullptr || file_->verifier().VerifyVector(list));
    return list;
  }

  FlatFile* file_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace flopwise::detail::tflite
