// From librdkafka's messages to ours.
#pragma once

#include <librdkafka/rdkafka.h>

#include "sources/message_buffer.h"

namespace frazil::kafka {

void CopyMessage(const rd_kafka_message_t& message, MessageBuffer& buffer);

}  // namespace frazil::kafka
