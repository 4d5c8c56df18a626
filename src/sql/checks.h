// What can be told of a session's objects before they run: whether each works, and what AWS has to
// allow for them.
#pragma once

#include <functional>

#include "base/checklist.h"
#include "sql/iam_policy.h"
#include "sql/session.h"

namespace frazil::sql {

using ObjectFilter = std::function<bool(const Object&)>;  // Empty for all.

// Tries each connection, destination and source, and each sink's table and storage. It changes no
// table. `report` hears of each result as it comes.
void CheckObjects(Session& session,
                  const std::function<void(const Object&, const CheckResult&)>& report,
                  const ObjectFilter& is_wanted = {});

// For running its sinks and views; or if it has none, for any table in its destinations. It
// contacts nobody.
Result<IamPolicy> PolicyFor(const Session& session, const ObjectFilter& is_wanted = {});

}  // namespace frazil::sql
