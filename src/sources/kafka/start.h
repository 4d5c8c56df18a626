// Where each partition is read from: the table's position, or else what the user has asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "sources/kafka/client.h"
#include "sources/kafka/kafka_source.h"

namespace frazil::kafka {

std::vector<Partition> PartitionsOf(const Topics& topics);

// Where a sink that has no progress begins. A partition that is left out begins at its log's start.
Result<Offsets> FindFirstOffsets(Client& client, const KafkaStart& start, const Topics& topics);

// Where to go on in a partition of which the table holds `stored`, if anything. Nothing stands for
// the log's start. Fails if the position is of another topic of this name, unless that is allowed.
Result<std::optional<int64_t>> FindResumeOffset(const KafkaSourceOptions& options,
                                                const Partition& partition, const Topic& topic,
                                                const Positions& stored);

// Where to go on in a partition whose log may not hold `offset`. Fails if records are missing,
// unless they may be skipped. A log that was cut back may have grown past `cut_at` again.
Result<int64_t> FindHeldOffset(Client& client, const KafkaSourceOptions& options,
                               const Partition& partition, int64_t offset,
                               std::optional<int64_t> cut_at = {});

}  // namespace frazil::kafka
