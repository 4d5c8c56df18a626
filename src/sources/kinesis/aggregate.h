// Records into which the Kinesis Producer Library has packed several messages.
#pragma once

#include "sources/message_buffer.h"

namespace frazil::kinesis {

// Adds each message in `record`, numbered by `offset`; or the record itself, unless it has the
// library's mark, checksum and form. Its value lies in `buffer`.
void AddDeaggregated(const Message& record, MessageBuffer& buffer);

}  // namespace frazil::kinesis
