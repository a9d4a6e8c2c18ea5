#pragma once

#include <optional>

#include "properties/engine/trigger.hpp"

namespace tilecheck {

/// Finds out what a failure on an external backend needs to show again. It may need nothing, or
/// what earlier cases left in the process, or luck.
class Reproducer {
 public:
  /// `seconds` is the time for shrinking. Runs that only add confidence get a part of it.
  Reproducer(Backend& backend, Guide& guide, double seconds)
      : backend_(backend), guide_(guide), seconds_(seconds) {}

  /// The failure as a new process shows it, if one does.
  std::optional<Failure> shown_afresh(const Failure& failure);
  /// The same, if it then goes on showing every time.
  std::optional<Failure> shown_steadily(Failure failure);

  /// For a failure that is not steady by itself. Its case gets the latest of the `earlier` cases
  /// that it needs as its history, or else is repeated, and its finding says how often it failed.
  Failure explained(const Failure& failure, const History& earlier);
  /// Repeats a failure, and sets `intermittent` and `repeat` by how often it shows.
  Failure measured(Failure failure);

  /// Shrinks what `shown_steadily` or `explained` gave, to a case that a new process shows too.
  Failure shrunk(const Failure& failure, Attempts& attempts);

 private:
  std::optional<Finding> attempt(const Failure& failure, bool afresh);
  /// Whether up to `runs` runs all fail, or all pass.
  bool always(const Failure& failure, bool fails, int runs, bool afresh);
  std::optional<Failure> with_history(Failure failure, const History& earlier);

  Backend& backend_;
  Guide& guide_;
  double seconds_;
};

/// A replayed failure on an external backend may be the work of the cases before it, or of chance.
/// Gives it with what it takes to show.
Failure looked_at_closer(const Failure& seen, Backend& backend, double seconds);

/// Shrinks a stored failure on any backend, and finds its trigger.
std::pair<Failure, Trigger> shrunk_with_trigger(Failure failure, Backend& backend, double seconds);

}  // namespace tilecheck
