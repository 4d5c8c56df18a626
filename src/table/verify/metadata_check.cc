#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/parallel.h"
#include "iceberg/summary.h"
#include "iceberg/values.h"
#include "table/scan/ranges.h"
#include "table/snapshot_files.h"
#include "table/verify/checks.h"

namespace frazil {
namespace {

using iceberg::DataFile;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;
using iceberg::Snapshot;

std::string NameOf(const Snapshot& snapshot) {
  return Concat("snapshot ", std::to_underlying(snapshot.id));
}

bool Holds(const ValueRange& range, const iceberg::Literal& value) {
  if (iceberg::IsNull(value)) return range.may_have_nulls;
  if (iceberg::IsNaN(value)) return range.may_have_nans;
  return range.may_have_values && iceberg::Compare(range.lower, value) <= 0 &&
         (iceberg::IsNull(range.upper) || iceberg::Compare(value, range.upper) <= 0);
}

// A Puffin file holds many deletion vectors, each of which is an entry of its own.
std::string IdentityOf(const DataFile& file) {
  return file.content_offset
             ? Concat("the deletion vector of ", file.referenced_data_file.value_or(""))
             : file.path;
}

class MetadataCheck {
 public:
  MetadataCheck(const Table& table, Findings& findings)
      : storage_(*table.storage), metadata_(*table.metadata), findings_(findings) {}

  Status Visit(const Snapshot& snapshot, bool is_head) {
    snapshot_ = &snapshot;
    ++counts_.snapshots;
    const auto manifests = AllManifests(storage_, snapshot);
    if (!manifests.ok()) return findings_.AddOrFail(manifests.status(), About(NameOf(snapshot)));
    std::optional<Totals> totals = Totals{};
    for (const ManifestFile& manifest : *manifests) {
      if (is_head || !totals_.contains(manifest.path)) {
        ARROW_RETURN_NOT_OK(VisitManifest(manifest, is_head));
      }
      const std::optional<Totals>& part = totals_[manifest.path];
      if (!part) totals.reset();
      if (totals) *totals += *part;
    }
    if (totals) CheckSummary(*totals);
    return CheckNewFiles();
  }

  MetadataCounts counts() const {
    return {counts_.snapshots, std::ssize(totals_), std::ssize(known_files_)};
  }

 private:
  struct Totals {
    int64_t data_files = 0;
    int64_t delete_files = 0;
    int64_t records = 0;

    void operator+=(const Totals& other) {
      data_files += other.data_files;
      delete_files += other.delete_files;
      records += other.records;
    }
  };

  Finding About(std::string place, std::string problem = "") const {
    return {"metadata", std::move(place), std::move(problem), snapshot_->id};
  }

  Status VisitManifest(const ManifestFile& manifest, bool is_head) {
    totals_[manifest.path].reset();
    const auto entries = ReadManifest(storage_, metadata_, manifest);
    if (!entries.ok()) return findings_.AddOrFail(entries.status(), About(manifest.path));
    new_files_.emplace_back(manifest.path, manifest.length);
    if (manifest.counts && *manifest.counts != iceberg::CountEntries(*entries)) {
      findings_.Add(About(manifest.path, "its list has other counts of files or rows than it has"));
    }
    Totals totals;
    for (const ManifestEntry& entry : *entries) {
      if (!entry.is_live()) continue;
      const DataFile& file = entry.file;
      totals += file.content == iceberg::FileContent::kData
                    ? Totals{.data_files = 1, .records = file.records}
                    : Totals{.delete_files = 1};
      CheckEntry(manifest, entry);
      if (known_files_.insert(file.path).second) new_files_.emplace_back(file.path, file.size);
      if (is_head && !in_head_.insert(IdentityOf(file)).second) {
        findings_.Add(About(IdentityOf(file), NameOf(*snapshot_) + " lists it twice"));
      }
    }
    totals_[manifest.path] = totals;
    return Status::OK();
  }

  void CheckEntry(const ManifestFile& manifest, const ManifestEntry& entry) {
    const DataFile& file = entry.file;
    if (entry.data_sequence > snapshot_->sequence) {
      findings_.Add(About(file.path, "its sequence number is past that of " + NameOf(*snapshot_)));
    }
    const iceberg::PartitionSpec* spec = metadata_.FindSpec(manifest.spec);
    if (!manifest.partitions || spec == nullptr) return;
    const std::vector<iceberg::Type> types = iceberg::PartitionTypesIn(metadata_, *spec);
    const size_t count =
        std::min({types.size(), file.partition.size(), manifest.partitions->size()});
    for (size_t i = 0; i < count; ++i) {
      if (Holds(RangeOf((*manifest.partitions)[i], types[i]), file.partition[i])) continue;
      findings_.Add(
          About(file.path, Concat("its ", spec->fields[i].name, " is outside the range of ",
                                  "manifest ", manifest.path, ", so queries may miss it")));
    }
  }

  void CheckSummary(const Totals& found) {
    const auto said = iceberg::TotalsOf(snapshot_->summary);
    const auto compare = [&](std::string_view key, int64_t recorded, int64_t counted) {
      if (recorded == counted) return;
      findings_.Add(About(NameOf(*snapshot_), Concat("its summary has ", key, " ", recorded,
                                                     ", and its manifests have ", counted)));
    };
    if (!said) return;
    compare("total-records", said->records, found.records);
    compare("total-data-files", said->data_files, found.data_files);
    compare("total-delete-files", said->delete_files, found.delete_files);
  }

  Status CheckNewFiles() {
    const auto files = std::exchange(new_files_, {});
    return ForEachSideBySide(files.size(), [&](size_t i) -> Status {
      const auto& [path, size] = files[i];
      ARROW_ASSIGN_OR_RAISE(const std::optional<StoredFile> stored, storage_.Stat(path));
      if (!stored) {
        findings_.Add(About(path, "it is missing, and " + NameOf(*snapshot_) + " needs it"));
      } else if (stored->size != size) {
        findings_.Add(
            About(path, Concat("it has ", stored->size, " bytes, and is recorded with ", size)));
      }
      return Status::OK();
    });
  }

  Storage& storage_;
  const iceberg::TableMetadata& metadata_;
  Findings& findings_;
  const Snapshot* snapshot_ = nullptr;
  MetadataCounts counts_;
  // By manifest; nothing if it is unreadable.
  std::map<std::string, std::optional<Totals>> totals_;
  std::set<std::string> known_files_;
  std::set<std::string> in_head_;
  std::vector<std::pair<std::string, int64_t>> new_files_;  // With their sizes.
};

}  // namespace

Result<MetadataCounts> CheckMetadata(const Table& table, const Snapshot* head, Findings& findings) {
  // Newest first, so that each finding goes to the snapshot that is the last to expire.
  std::vector<const Snapshot*> others;
  for (const Snapshot& snapshot : table.metadata->snapshots) {
    if (&snapshot != head) others.push_back(&snapshot);
  }
  std::ranges::sort(others, std::greater(), &Snapshot::time);
  MetadataCheck check(table, findings);
  if (head != nullptr) ARROW_RETURN_NOT_OK(check.Visit(*head, true));
  for (const Snapshot* snapshot : others) ARROW_RETURN_NOT_OK(check.Visit(*snapshot, false));
  return check.counts();
}

}  // namespace frazil
