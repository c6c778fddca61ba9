// Getting the text of a model's config out of a .keras or .h5 file. Nothing else in them is read.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/io/zip_archive.hpp"

#ifdef FLOPWISE_HAVE_HDF5
#include <hdf5.h>
#endif

namespace flopwise::detail::keras {

inline std::string config_in_archive(const std::filesystem::path& path) {
  return ZipArchive(path, {".keras", "config.json"}).text("config.json", "config.json");
}

#ifdef FLOPWISE_HAVE_HDF5
// Closes an HDF5 object. Opening it may have failed, for the reason given.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id, const char* failure) : id_(id) {
    if (id < 0) fail_import(failure);
  }
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  ~Hdf5Id() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Keeps HDF5 from printing its own error stack.
class Hdf5Silence {
 public:
  Hdf5Silence() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Silence(const Hdf5Silence&) = delete;
  Hdf5Silence& operator=(const Hdf5Silence&) = delete;
  ~Hdf5Silence() { H5Eset_auto2(H5E_DEFAULT, printer_, data_); }

 private:
  H5E_auto2_t printer_ = nullptr;
  void* data_ = nullptr;
};

// After a damaged file, HDF5 may fail to close what it had opened, and prints so as the program exits. Handlers run
// last first, so this one runs just before HDF5's own.
inline void silence_hdf5_at_exit() {
  [[maybe_unused]] static const int registered = std::atexit([] { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); });
}

inline std::string config_in_hdf5(const std::filesystem::path& path) {
  const Hdf5Silence silence;
  silence_hdf5_at_exit();
  const char* const damaged = "the HDF5 file is truncated or damaged";
  const Hdf5Id file(H5Fopen(path.string().c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), damaged);
  const Hdf5Id attribute(H5Aopen(file, "model_config", H5P_DEFAULT),
                         "the HDF5 file has no model_config: it holds only weights; save the model with model.save");
  const Hdf5Id type(H5Aget_type(attribute), damaged);
  const Hdf5Id space(H5Aget_space(attribute), damaged);
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1 || H5Tget_size(type) > largest_text)
    fail_import("model_config in the HDF5 file is not one text of at most 256 MiB");
  if (H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    if (H5Aread(attribute, type, &text) < 0 || text == nullptr) fail_import(damaged);
    return std::unique_ptr<char, herr_t (*)(void*)>(text, H5free_memory).get();
  }
  std::string text(H5Tget_size(type), '\0');
  if (H5Aread(attribute, type, text.data()) < 0) fail_import(damaged);
  return text.substr(0, text.find('\0'));
}
#else
inline std::string config_in_hdf5(const std::filesystem::path& /*path*/) {
  fail_import("this build lacks HDF5, which .h5 files need; count the text of model.to_json() instead");
}
#endif

}  // namespace flopwise::detail::keras
