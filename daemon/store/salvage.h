// Copies a database that may be damaged. Only damage is passed over: any other error ends the copy.
#pragma once

#include "daemon/store/sql.h"

namespace accelstat {

// Gives every row of a table with rowids that can still be read, in order. `on_row` returns
// DataLoss for one that it cannot use. The result says whether nothing was lost.
absl::StatusOr<bool> SalvageTable(Sql& sql, std::string_view table, const Sql::OnRow& on_row);

// Adds all that `from` holds to `to`, within a transaction. Where usage is lost, `to` gets a gap.
// The result says whether nothing was lost.
absl::StatusOr<bool> CopyState(Sql& from, Sql& to);

}  // namespace accelstat
