/** Requests that keep failing. The count is handed on in their names, so no keeper need remember it. */
import { HOUR, MINUTE } from "../run/run";
import { isRunning, type Member, NEW_SEARCH, type Policy, type Search } from "./model";

const FIRST_PAUSE = MINUTE;
const LONGEST_PAUSE = 15 * MINUTE;
/** A stopped rollout tries one more successor this often, in case the fault was the zone's. */
const HALTED_PAUSE = HOUR;
/** A member that is lost sooner than this after it was asked for has not shown that it works. */
const PROBATION = 15 * MINUTE;

const tolerated = ({ zones }: Policy): number => Math.max(3, zones.length);

/** The search that goes on from a lost member. */
export function searchAfter(lost: Member, now: number): Search {
  if (lost.outdated) return NEW_SEARCH;
  const failures = lost.search.failures + 1;
  if (lost.status === "failed") return { ...lost.search, failures };
  return now - lost.since < PROBATION ? { ...NEW_SEARCH, failures } : NEW_SEARCH;
}

/** Whether a failed request is too recent to be followed by another. It stays meanwhile, as the record. */
export function isResting(lost: Member, policy: Policy, now: number, surge: boolean): boolean {
  const beyond = searchAfter(lost, now).failures - tolerated(policy);
  if (beyond < 0 || (lost.status !== "failed" && !surge)) return false;
  const pause = surge ? HALTED_PAUSE : Math.min(FIRST_PAUSE * 2 ** beyond, LONGEST_PAUSE);
  return now - lost.since < pause;
}

/** Whether a member shows that the declaration keeps failing. */
export function keepsFailing(member: Member, policy: Policy, now: number): boolean {
  if (member.outdated || (isRunning(member) && now - member.since >= PROBATION)) return false;
  const isLost = member.status === "failed" || member.status === "dead";
  return (isLost ? searchAfter(member, now) : member.search).failures >= tolerated(policy);
}
