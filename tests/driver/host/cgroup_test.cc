#include "driver/host/cgroup.h"

#include "proto/base/text.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

const std::string kContainerId(64, 'a');
constexpr char kPodSlice[] = "kubepods-pod11111111_2222_3333_4444_555555555555.slice";
constexpr char kPodJob[] = "pod:11111111-2222-3333-4444-555555555555";
constexpr char kUserManager[] = "0::/user.slice/user-1000.slice/user@1000.service";

CgroupJob JobOfCgroups(std::string_view text) {
  static const JobKinds kinds;
  return kinds.JobOf(text);
}

// Paths of every scheduler, guest and pod, with their jobs.
const std::map<std::string, std::string> kOwnersPaths = {
    {"/slurm/uid_7/job_42/step_0", "slurm:42"},
    {"/pbs_jobs.service/jobid/48211.head01", "pbs:48211.head01"},
    {"/pbs_jobs.service/jobid/48212[3].head01", "pbs:48212[3].head01"},
    {"/pbs_jobs.service/jobs/48300", "pbs:48300"},
    {"/pbspro.service/jobid/77.head", "pbs:77.head"},
    {"/pbspro.slice/pbspro-78.head.slice", "pbs:78.head"},
    {"/lsf/cluster1/job.55177.2290.1700000400/tsk.55177.2301", "lsf:55177"},
    {"/lsf/cluster1/job.55178[2].2290.1700000400", "lsf:55178[2]"},
    {"/htcondor/condor_var_lib_condor_execute_slot1_3@node4", "htcondor:slot1_3@node4"},
    {"/system.slice/htcondor/condor_scratch_slots_slot2@node4", "htcondor:slot2@node4"},
    {"/lxc.payload.gpu-alice", "lxc:gpu-alice"},
    {"/lxc/151/ns", "lxc:151"},
    {"/../../pod11111111-2222-3333-4444-555555555555/" + kContainerId, kPodJob},
    {"/../../../burstable/pod11111111-2222-3333-4444-555555555555/" + kContainerId, kPodJob},
    {"/../../../besteffort/pod11111111-2222-3333-4444-555555555555/" + kContainerId, kPodJob},
    {fmt::format("/../../{}/crio-{}.scope", kPodSlice, kContainerId), kPodJob}};

TEST(Cgroups, EachOwnerIsFoundInEitherVersion) {
  for (const auto& [path, job] : kOwnersPaths) {
    for (const std::string& text :
         {"0::" + path, "9:name=systemd:/system.slice/daemon.service\n3:memory:" + path}) {
      EXPECT_EQ(JobOfCgroups(text).name, job) << text;
      EXPECT_FALSE(JobOfCgroups(text).named_by_user) << text;
    }
  }
}

TEST(Cgroups, AContainerIsFoundUnderAnyParent) {
  for (const char* path : {"/ecs/512f26ada3c3d634ac3c6b12b7b33cb5/{}", "/my-parent/{}", "/../{}",
                           "/system.slice/nerdctl-{}.scope", "/system.slice/a.slice:docker:{}",
                           "/docker/{}/system.slice/inner.service"}) {
    EXPECT_EQ(JobOfCgroups("0::" + fmt::format(fmt::runtime(path), kContainerId)).name,
              "container:" + kContainerId)
        << path;
  }
  EXPECT_EQ(JobOfCgroups("0::/ecs/a" + kContainerId).name, "");
  EXPECT_EQ(JobOfCgroups("0::/libpod-conmon-" + kContainerId + ".scope").name,
            "unit:libpod-conmon-" + kContainerId + ".scope");
}

TEST(Cgroups, NothingEscapesFromAGuestOrASchedulersJob) {
  std::vector<std::string> inside = {"/system.slice/ollama.service", "/docker/" + kContainerId,
                                     "/user.slice/user-7.slice/user@7.service/lxc.payload.x",
                                     "/slurmstepd.scope/job_1", "/lxc/1"};
  for (const auto& [path, job] : kOwnersPaths) inside.push_back(path);
  for (const auto& [outer, job] : kOwnersPaths) {
    if (job == kPodJob) continue;
    for (const std::string& inner : inside) {
      EXPECT_EQ(JobOfCgroups("0::" + outer + inner).name, job) << outer << inner;
    }
  }
}

TEST(Cgroups, WhateverIsBelowAUsersManagerIsPrivateAndNoSchedulersJob) {
  for (const auto& [path, job] : kOwnersPaths) {
    const std::string text = std::string(kUserManager) + "/mine.scope" + path;
    EXPECT_TRUE(JobOfCgroups(text).named_by_user) << text;
    // Users may run guests and containers of their own.
    EXPECT_THAT(JobOfCgroups(text).name,
                testing::MatchesRegex(job.starts_with("lxc:") ? job : "(unit|container):.*"));
  }
  EXPECT_EQ(JobOfCgroups("0::/docker/" + kContainerId + "/user@7.service/lxc/1").name,
            "container:" + kContainerId);
}

TEST(Cgroups, AVeryLongPathIsMatched) {
  std::string deep = "0::";
  for (int i = 0; i < 2000; ++i) deep += "/a";
  EXPECT_EQ(JobOfCgroups(deep + "/" + std::string(200'000, 'x') + "/lxc/7").name, "lxc:7");
}

TEST(Cgroups, ASiteAddsKindsOfItsOwn) {
  JobKinds kinds;
  Must(kinds.AddSitePattern("sge=(sge|uge)/job_([0-9]+)"));
  Must(kinds.AddSitePattern("task=ecs/([^/]+)"));
  Must(kinds.AddSitePattern("step=slurm/.*/job_.*/step_(.*)"));
  for (const auto& [path, job] :
       std::map<std::string, std::string>{{"/sge/job_12/a.scope", "sge:12"},
                                          {"/system.slice/uge/job_12/lxc/3", "sge:12"},
                                          {"/ecs/t1/" + kContainerId, "task:t1"},
                                          {"/slurm/uid_7/job_42/step_3", "step:3"},
                                          {"/slurm/uid_7/job_42/step_", "slurm:42"},
                                          {"/lxc/3/sge/job_12", "lxc:3"},
                                          {"/user@7.service/sge/job_12", "unit:user@7.service"},
                                          {"/my-sge/job_12", ""},
                                          {"/sge/job_12x", ""}}) {
    EXPECT_EQ(kinds.JobOf("0::" + path).name, job) << path;
  }
}

TEST(Cgroups, ABadPatternIsExplained) {
  JobKinds kinds;
  for (const auto& [text, why] : std::map<std::string, std::string>{
           {"sge", "is not KIND=PATTERN"},
           {"=(a)", "is not a kind"},
           {"a:b=(a)", "is not a kind"},
           {std::string(17, 'k') + "=(a)", "1 to 16"},
           {"k=", "gives no id"},
           {"k=job_[0-9]+", "gives no id"},
           {"k=job_([0-9]+", "is not an extended regular expression"},
           {"k=/sge/(.*)", "begins or ends with '/'"},
           {"k=(a*)\\1", "back-reference"},
           {"k=(" + std::string(255, 'a') + ")", "at most 256 bytes"}}) {
    EXPECT_THAT(ErrorOf(kinds.AddSitePattern(text)), testing::HasSubstr(why)) << text;
  }
  for (int i = 0; i < 32; ++i) Must(kinds.AddSitePattern("k=(a)"));
  EXPECT_EQ(ErrorOf(kinds.AddSitePattern("k=(a)")), "at most 32 patterns");
}

TEST(Cgroups, RealLinesGiveTheJobsOfTheirTable) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::map<std::string_view, std::string> kinds = {
      {"slurm", "slurm:"},      {"sluid", "slurm:"},      {"pod", "pod:"}, {"unit", "unit:"},
      {"docker", "container:"}, {"podman", "container:"}, {"none", ""}};
  const std::string table = Slurp(SharedPath("devices/cgroups.tsv"));
  int rows = 0;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (cells.size() < 2 || cells[0] == "line") continue;
    // The table's first KEY=VALUE is the job.
    const std::vector<std::string_view> job = Split(Split(cells[1], ' ')[0], '=');
    EXPECT_EQ(JobOfCgroups(cells[0]).name,
              kinds.at(job[0]) + std::string(job.size() > 1 ? job[1] : ""))
        << cells[0];
    ++rows;
  }
  EXPECT_GE(rows, 25);
}

TEST(Cgroups, AJobInAnyHierarchyWinsOverASession) {
  EXPECT_EQ(JobOfCgroups("10:blkio:/\n"
                         "5:name=systemd:/user.slice/user-7.slice/session-3.scope\n"
                         "2:freezer:/slurm_node4/uid_7/job_42/step_0\n")
                .name,
            "slurm:42");
}

TEST(Cgroups, ANameInsideAnotherUnitIsTheUsersOwn) {
  const std::string mine = "0::/user.slice/user-7.slice/user@7.service";
  for (const std::string& line :
       {mine + "/app.slice/app-diary-41.scope", mine + "/libpod-" + std::string(64, 'a') + ".scope",
        std::string("0::/system.slice/delegated.service/secret.scope")}) {
    EXPECT_TRUE(JobOfCgroups(line).named_by_user) << line;
  }
  for (const std::string& line : {mine, std::string("0::/system.slice/infer.service"),
                                  std::string("0::/system.slice/slurmstepd.scope/job_1/step_0")}) {
    EXPECT_FALSE(JobOfCgroups(line).named_by_user) << line;
  }
}

TEST(Cgroups, FormsOfEachKind) {
  const std::string hash(32, 'b');
  const std::map<std::string, std::string> jobs = {
      {"0::/system.slice/node4_slurmstepd.scope/job_42/step_batch", "slurm:42"},
      {"0::/system.slice/slurmstepd.scope/system", "unit:slurmstepd.scope"},
      {fmt::format("0::/{}/system.slice/slurmstepd.scope/job_42", kPodSlice), "slurm:42"},
      {fmt::format("0::/kubepods/burstable/pod{}/{}", hash, kContainerId), "pod:" + hash},
      {"3:cpu:/docker/" + kContainerId, "container:" + kContainerId},
      {"0::/system.slice/train.service (deleted)", "unit:train.service"},
      {"0::/../../system.slice/train.service/worker", "unit:train.service"},
      {"0::/job_42", ""},
      {"0::/kubepods/pod123", ""},
      {"0::/docker/abc", ""},
      {"no colons", ""},
      {"", ""}};
  for (const auto& [line, job] : jobs) EXPECT_EQ(JobOfCgroups(line).name, job) << line;
}

TEST(Cgroups, AUserCannotPoseAsAJobOrPod) {
  const std::string mine = kUserManager;
  EXPECT_EQ(JobOfCgroups(mine + "/slurmstepd.scope/job_42").name, "unit:slurmstepd.scope");
  EXPECT_EQ(JobOfCgroups(mine + "/slurm/uid_0/job_42").name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups(mine + "/" + kPodSlice).name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups(mine + "/a:b:/slurm/uid_0/job_42").name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups("0::/slurmstepd.scope/job_1/step_0/slurmstepd.scope/job_2").name,
            "slurm:1");
  EXPECT_EQ(
      JobOfCgroups(fmt::format("0::/{}/kubepods/pod{}", kPodSlice, std::string(32, 'c'))).name,
      kPodJob);
}

}  // namespace
}  // namespace accelstat
