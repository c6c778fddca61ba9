// The user's own measurements, for `calibrate --from`.
#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "flopwise/eigen/calibration/cross_validation.hpp"
#include "flopwise/report/plots.hpp"

namespace flopwise::cli {

/// A device fitted on the user's measurements.
struct UserFit {
  Calibration calibration;
  std::vector<PlotPoint> points;  ///< The series and the label of each measurement.
  std::string noun = "row";       ///< What one measurement is.
};

/// `--from` and `--model`.
class UserTimings {
 public:
  /// Declares the flags, and returns `--from`.
  CLI::Option* add_to(CLI::App& app);
  [[nodiscard]] bool given() const { return !paths_.empty(); }
  /// Keeps outputs from replacing the files.
  void protect() const;
  /// Fits a device to the measurements. An error names its file.
  [[nodiscard]] UserFit fit() const;

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> models_;
};

}  // namespace flopwise::cli
