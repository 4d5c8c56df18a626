#include "table/snapshot_files.h"

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace frazil {
namespace {

using iceberg::ManifestFile;

using Bytes = std::shared_ptr<const std::string>;

// Two generations stand in for an order of last use.
class Remembered {
 public:
  Bytes Find(const std::string& location) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = newer_.find(location); found != newer_.end()) return found->second;
    auto found = older_.extract(location);
    return found ? Insert(location, std::move(found.mapped())) : nullptr;
  }

  Bytes Add(const std::string& location, std::string bytes) {
    bytes.shrink_to_fit();
    const std::scoped_lock lock(mutex_);
    return Insert(location, std::make_shared<const std::string>(std::move(bytes)));
  }

  void Clear() {
    const std::scoped_lock lock(mutex_);
    newer_.clear();
    older_.clear();
    newer_bytes_ = 0;
  }

 private:
  Bytes Insert(const std::string& location, Bytes bytes) {
    constexpr size_t kBytesOfAGeneration = size_t{8} << 20;
    if (newer_bytes_ > kBytesOfAGeneration) {
      older_ = std::exchange(newer_, {});
      newer_bytes_ = 0;
    }
    newer_bytes_ += bytes->size();
    return newer_[location] = std::move(bytes);
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Bytes> newer_;
  std::unordered_map<std::string, Bytes> older_;
  size_t newer_bytes_ = 0;
};

Remembered& Manifests() {
  static Remembered remembered;
  return remembered;
}

Result<Bytes> ReadRemembered(Storage& storage, const std::string& location) {
  ARROW_RETURN_NOT_OK(storage.Admit(location));
  if (Bytes known = Manifests().Find(location)) return known;
  ARROW_ASSIGN_OR_RAISE(std::string bytes, storage.Read(location));
  return Manifests().Add(location, std::move(bytes));
}

// What a list would say of a manifest that a version 1 snapshot names directly.
Result<ManifestFile> DescribeUnlisted(Storage& storage, const std::string& path,
                                      iceberg::SnapshotId snapshot) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, storage.Read(path));
  ARROW_ASSIGN_OR_RAISE(const auto spec,
                        WithContext(iceberg::DecodeManifestSpec(bytes), "manifest ", path));
  return ManifestFile{.path = path,
                      .length = std::ssize(bytes),
                      .spec = spec,
                      .added_by = snapshot,
                      .sequence = iceberg::SequenceNumber{0},
                      .min_sequence = iceberg::SequenceNumber{0}};
}

}  // namespace

Result<std::vector<ManifestFile>> AllManifests(Storage& storage,
                                               const iceberg::Snapshot& snapshot) {
  if (!snapshot.manifest_list.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadRemembered(storage, snapshot.manifest_list));
    return WithContext(iceberg::DecodeManifestList(*bytes), "manifest list ",
                       snapshot.manifest_list);
  }
  std::vector<ManifestFile> manifests;
  for (const std::string& path : snapshot.manifests) {
    ARROW_ASSIGN_OR_RAISE(manifests.emplace_back(), DescribeUnlisted(storage, path, snapshot.id));
  }
  return manifests;
}

void RememberManifest(const std::string& location, std::string bytes) {
  Manifests().Add(location, std::move(bytes));
}

void ForgetManifests() { Manifests().Clear(); }

Result<std::vector<ManifestFile>> LiveManifests(Storage& storage,
                                                const iceberg::TableMetadata& metadata,
                                                const iceberg::Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(auto manifests, AllManifests(storage, snapshot));
  std::vector<ManifestFile> live;
  for (ManifestFile& manifest : manifests) {
    if (!manifest.counts) {
      ARROW_ASSIGN_OR_RAISE(const auto entries, ReadManifest(storage, metadata, manifest));
      manifest.counts = iceberg::CountEntries(entries);
      for (const iceberg::ManifestEntry& entry : entries) {
        if (entry.status != iceberg::EntryStatus::kExisting) manifest.added_by = entry.snapshot;
      }
    }
    if (manifest.counts->added_files != 0 || manifest.counts->existing_files != 0) {
      live.push_back(std::move(manifest));
    }
  }
  return live;
}

Result<std::vector<iceberg::ManifestEntry>> ReadManifest(Storage& storage,
                                                         const iceberg::TableMetadata& metadata,
                                                         const ManifestFile& manifest) {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadRemembered(storage, manifest.path));
  return WithContext(iceberg::DecodeManifest(metadata, manifest, *bytes), "manifest ",
                     manifest.path);
}

Result<std::vector<iceberg::DataFile>> LiveFiles(Storage& storage,
                                                 const iceberg::TableMetadata& metadata,
                                                 const iceberg::Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto manifests, LiveManifests(storage, metadata, snapshot));
  std::vector<iceberg::DataFile> files;
  for (const ManifestFile& manifest : manifests) {
    ARROW_ASSIGN_OR_RAISE(auto entries, ReadManifest(storage, metadata, manifest));
    for (iceberg::ManifestEntry& entry : entries) {
      if (entry.is_live()) files.push_back(std::move(entry.file));
    }
  }
  return files;
}

}  // namespace frazil
