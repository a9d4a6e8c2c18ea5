#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "campaign/record.hpp"
#include "core/files.hpp"

namespace tilecheck {

/// Keeps one run's record and failing cases in --out. A write that fails does not end the run, as
/// what it finds can still be printed; it is tried again later.
class Recorder {
 public:
  /// Throws before any time is spent, if --out cannot be a folder or the run cannot be resumed.
  Recorder(const RunRequest& request, RunRecord record);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  const std::string& folder() const { return folder_; }
  /// With --resume its totals are at first those of the earlier sittings.
  const RunRecord& record() const { return record_; }
  bool resumes() const { return resumes_; }

  /// Names its file, or none if that cannot be written. A file of its unshrunk case goes.
  void save_case(Discovery& discovery);
  /// For an input that is not a readable case, or that cannot be run safely.
  void save_bytes(Discovery& discovery, std::string_view bytes);
  void discard_unshrunk(const Discovery& discovery) const;
  /// Gives its path, or nothing if it cannot be written.
  std::string save_log(const std::string& name, std::string_view text);
  void note_fixed(const Failure& failure);

  /// Without `news`, only if the record is a few seconds old.
  void save(const CampaignTotals& totals, bool news);
  /// Saves all that is unsaved. The totals are then those of `record()`.
  void finish(CampaignTotals totals, bool finished);
  /// Why `finish` could not, or nothing.
  const std::string& trouble() const { return trouble_; }

 private:
  void take_up(const std::string& path, bool resume);
  void attempt(const std::function<void()>& write);

  std::string folder_;
  RunRecord record_;
  bool made_folder_ = false;
  bool resumes_ = false;
  double earlier_cpu_seconds_ = 0;
  std::optional<FileLock> lock_;
  std::chrono::steady_clock::time_point next_save_;
  bool has_warned_ = false;
  std::string trouble_;
  /// By label, the unshrunk files that stay until their shrunk cases can be written.
  std::map<std::string, std::string> standing_in_;
};

}  // namespace tilecheck
