#include "tensix/metal/clock.hpp"

#include <functional>

namespace tilecheck::metal {

void Clock::join(const Clock& other) {
  for (uint32_t i = 0; i < kThreadsPerCore; ++i)
    near_[i] = std::max(near_[i], other.epoch_of(core_ * kThreadsPerCore + i));
  if (other.core_ == core_) {
    if (!other.far_ || other.far_ == far_) return;
    // Taking over a later copy keeps the joins that follow as cheap as the test above.
    if (!far_ || (far_->size() <= other.far_->size() &&
                  std::equal(far_->begin(), far_->end(), other.far_->begin(), std::less_equal()))) {
      far_ = other.far_;
      return;
    }
  }
  std::vector<uint32_t> joined = far_ ? *far_ : std::vector<uint32_t>();
  const auto take = [&](size_t first, const auto& epochs) {
    joined.resize(std::max(joined.size(), first + epochs.size()));
    for (size_t i = 0; i < epochs.size(); ++i)
      joined[first + i] = std::max(joined[first + i], epochs[i]);
  };
  if (other.far_) take(0, *other.far_);
  if (other.core_ != core_) take(other.core_ * kThreadsPerCore, other.near_);
  if (!far_ || joined != *far_) far_ = std::make_shared<std::vector<uint32_t>>(std::move(joined));
}

}  // namespace tilecheck::metal
