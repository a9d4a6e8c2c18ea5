#pragma once

#include "api/declarations.hpp"
#include "backend/backend.hpp"

namespace tilecheck {

/// The simulator with a user's op, which must outlive it. Throws InvalidInput for a mistake in the
/// op.
BackendFactory backend_for(const api::CustomOp& op);

api::Call public_call(const Step& step, const Plan& plan, size_t index);

}  // namespace tilecheck
