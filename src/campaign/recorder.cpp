#include "campaign/recorder.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "campaign/record.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"
#include "case/case_file.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kSaveEvery{2};
constexpr size_t kDisposableRecordsKept = 20;

/// Of this process and the children that it has waited for.
double cpu_seconds() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      total += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  }
  return total;
}

/// Their saved cases stay.
void remove_old_disposable_records(const std::string& folder) {
  const std::vector<std::string> paths = record_paths(folder);
  if (paths.size() < kDisposableRecordsKept) return;
  std::multimap<double, std::string, std::greater<>> latest_first;
  for (const std::string& path : paths) {
    const std::optional<RunRecord> record = try_read_record(path);
    if (record && record->disposable) latest_first.emplace(record->updated, path);
  }
  size_t rank = 0;
  for (const auto& [updated, path] : latest_first) {
    if (++rank >= kDisposableRecordsKept && !FileLock(lock_path(path)).is_held_by_another())
      unlink(path.c_str());
  }
}

}  // namespace

Recorder::Recorder(const RunRequest& request, RunRecord record)
    : folder_(out_folder(request)), record_(std::move(record)) {
  require_folder_at(folder_, "--out");
  std::error_code ignored;
  made_folder_ = !fs::exists(folder_, ignored);
  const fs::path records = fs::path(folder_) / kRecordFolder;
  fs::create_directories(records, ignored);
  remove_stale_drafts(folder_);
  remove_stale_drafts(records);
  if (record_.disposable) remove_old_disposable_records(folder_);
  const std::string path = record_path(folder_, record_.settings);
  if (!lock_.emplace(lock_path(path)).is_held_by_another()) {
    take_up(path, request.resume);
    return;
  }
  const std::string cause = fmt::format("another process is running {} in {}, with these settings",
                                        run_title(record_.settings), folder_);
  if (request.resume) throw HarnessError("--resume: " + cause);
  warn(cause + "; this one saves its failures, and keeps no record");
}

Recorder::~Recorder() {
  lock_.reset();
  // These remove only what is empty.
  rmdir((fs::path(folder_) / kRecordFolder).c_str());
  if (made_folder_) rmdir(folder_.c_str());
}

void Recorder::take_up(const std::string& path, bool resume) {
  RunRecord earlier;
  try {
    if (access(path.c_str(), F_OK) != 0) return;
    earlier = read_record(path);
  } catch (const NewerRecord&) {
    throw;
  } catch (const InvalidInput& error) {
    return warn(fmt::format("starting over, as the record is broken: {}", error.what()));
  }
  resumes_ = resume;
  record_.fixed = std::move(earlier.fixed);
  if (resume) {
    record_.totals = std::move(earlier.totals);
    earlier_cpu_seconds_ = earlier.cpu_seconds;
  } else if (!earlier.finished && earlier.settings.command == "check") {
    warn(fmt::format("starting {} over; --resume would have gone on after {}",
                     run_title(earlier.settings), counted(earlier.totals.cases, "case")));
  }
}

void Recorder::attempt(const std::function<void()>& write) {
  try {
    write();

  } catch (const HarnessError& error) {
    trouble_ = error.what();
    if (!std::exchange(has_warned_, true))
      warn(trouble_ + "; going on, and printing what is found");
  }
}

void Recorder::save_case(Discovery& discovery) {
  if (!discovery.has_case()) return;
  const std::string earlier = discovery.file;
  save_bytes(discovery, to_json(noted_case(discovery)));
  if (discovery.file.empty()) {
    // If the shrunk case could not be written, the unshrunk one is all that there is.
    if (!earlier.empty()) standing_in_[discovery.label] = earlier;
    return;
  }
  for (const std::string& file : {earlier, std::exchange(standing_in_[discovery.label], "")}) {
    if (file != discovery.file) discard_unshrunk({.file = file});
  }
}

void Recorder::note_fixed(const Failure& failure) {
  if (!has_fixed(record_, failure.test_case)) record_.fixed.push_back(failure);
}

std::string Recorder::save_log(const std::string& name, std::string_view text) {
  std::string path;
  attempt([&] { path = write_under_free_name(fs::path(folder_) / name, ".log", text); });
  return path;
}

void Recorder::save_bytes(Discovery& discovery, std::string_view bytes) {
  discovery.file.clear();
  attempt([&] { discovery.file = save_failure(folder_, discovery, bytes); });
}

void Recorder::discard_unshrunk(const Discovery& discovery) const {
  if (names_unshrunk_case(discovery.file)) unlink(path_of(folder_, discovery).c_str());
}

void Recorder::save(const CampaignTotals& totals, bool news) {
  const auto now = std::chrono::steady_clock::now();
  if (!news && now < next_save_) return;
  next_save_ = now + kSaveEvery;
  record_.totals = totals;
  record_.cpu_seconds = earlier_cpu_seconds_ + cpu_seconds();
  record_.updated =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  if (lock_->is_held_by_another()) return;
  attempt([&] { replace_file(record_path(folder_, record_.settings), record_text(record_)); });
}

void Recorder::finish(CampaignTotals totals, bool finished) {
  trouble_.clear();
  for (Discovery& discovery : totals.discoveries) {
    if (!file_is_there(folder_, discovery)) save_case(discovery);
    if (!discovery.has_case() && discovery.file.empty() && record_.settings.command == "fuzz")
      trouble_ = "cannot write the input that crashed " + discovery.property;
  }
  record_.finished = finished;
  const std::string cases_trouble = trouble_;
  save(totals, true);
  if (!record_.disposable) return;
  trouble_ = cases_trouble;
  if (finished && totals.discoveries.empty() && record_.fixed.empty() &&
      !lock_->is_held_by_another())
    unlink(record_path(folder_, record_.settings).c_str());
}

}  // namespace tilecheck
