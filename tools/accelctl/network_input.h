// What the commands that take a network share: its options, and what they say about it.
#pragma once

#include "firmware-sim/workload/network.h"
#include "proto/formats/json.h"
#include "tools/accelctl/command.h"

namespace accelstat {

inline constexpr char kNetworkHelp[] = "A TFLite or ONNX model, a topology CSV, or a built-in name";

void DeclareDimOption(Options& options, NetworkOptions& target);
void DeclareTrafficOptions(Options& options, NetworkOptions& target);

absl::StatusOr<Network> LoadNetworkAndWarn(const std::string& name, const NetworkOptions& options);

// The device must be from a DeviceList.
absl::StatusOr<const Chip*> ChipOf(const accel::v1::Device& device);
// The ops that were cut off for a chip's host, or nothing.
std::string HostOpsText(const Network& network);

JsonValue OpCountsJson(const OpCounts& ops);
JsonValue ModelInputsJson(const std::vector<ModelInput>& inputs);

// Adds the network's warnings to a JSON object, and the facts of its model file if it has one.
void AddNetworkFacts(const Network& network, JsonValue& json);

}  // namespace accelstat
