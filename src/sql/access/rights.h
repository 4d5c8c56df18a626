// The privileges that it takes to define an object, and to keep a sink running.
#pragma once

#include "sql/access/caller.h"
#include "sql/objects.h"

namespace frazil::sql {

class Session;
struct SinkDefinition;

// USAGE on a connection or a secret, and on all that it is made of.
Status RequireUsage(const Caller& caller, const Object& object);

// Contacts nobody. Its tables are checked as it uses them.
Status CheckMayRun(const Caller& caller, const SinkDefinition& sink);

// Whether the session's role may turn the session's objects into `next`.
Status CheckMayDefine(const Session& session, const Objects& next);

}  // namespace frazil::sql
