#pragma once

#include "loops/tiles.hpp"

/// What a NeuronCore cannot do. Each check adds findings about the kernel, and those that return a
/// value say whether it can still be simulated.
namespace tilecheck::loops {

bool check_buffers(const Nest& nest, std::vector<Finding>& findings);
void check_statements(const Nest& nest, const Analysis& analysis, std::vector<Finding>& findings);
bool check_addresses(const Nest& nest, const Tiles& tiles, std::vector<Finding>& findings);
void check_start_partitions(const Nest& nest, const Schedule& schedule, const TileUses& uses,
                            const Tiles& tiles, std::vector<Finding>& findings);

}  // namespace tilecheck::loops
