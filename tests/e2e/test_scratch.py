import json, time, yaml
from tests.e2e.servers import host_address, web_server
from tests.e2e.test_pod_sensors import sensor
def say(ns,*a):
    r=ns.tidemill(*a,check=False); print("$",*a,"\n"+(r.stdout+r.stderr)[-1800:])
CASES = {
 "killgroup": {"shell":"kill -9 0"},
 "killall": {"shell":"kill -9 -1; echo survived"},
 "termall": {"shell":"kill -TERM -1; echo survived"},
 "kill1": {"shell":"kill 1; sleep 2; echo survived"},
 "trapexit": {"shell":"trap 'kill 0' EXIT; echo hi"},
 "freeze": {"shell":"kill -STOP 0", "timeout":"2s"},
 "shm": {"shell":"cat /dev/zero > /dev/shm/x"},
 "bigout": {"shell":"head -c 100000000 /dev/zero > $TIDEMILL_OUTPUT || true"},
 "flood": {"shell":"head -c 60000000 /dev/zero | tr '\\0' x; echo; echo last; exit 2"},
 "rmshm": {"shell":"rm -rf /dev/shm/* /tmp/*; echo done"},
 "rmstate": {"shell":"find /dev/shm -mindepth 1 -delete; echo done", "timeout":"3s"},
 "outfifo": {"shell":"mkfifo $TIDEMILL_OUTPUT"},
 "outdir": {"shell":"mkdir $TIDEMILL_OUTPUT"},
 "devstd": {"shell":"echo a >/dev/stdout; echo b >/dev/stderr; echo c >/proc/1/fd/1; echo d >/proc/1/fd/2; exec >&- 2>&-; sleep 1"},
 "tty": {"python":"input('x')"},
 "pyexit": {"python":"import os; os._exit(0)"},
 "pydaemon": {"python":"import os,time\nif not os.fork():\n os.setsid(); time.sleep(3); print('ghost'); time.sleep(600)"},
 "pyint": {"python":"import signal,os,resource; print(signal.getsignal(2), oct(os.umask(0)), os.getcwd(), sorted(k for k in os.environ if not k.startswith(('TIDEMILL','KUB'))), os.listdir('/proc/self/fd'))"},
 "bareint": {"command":["python3","-c","import signal; print(signal.getsignal(2), signal.getsignal(3))"]},
}
def test_unruly(ns):
    runs={}
    for name,c in CASES.items():
        tasks=[{"name":"a",**c},{"name":"b","dependsOn":["a"],"triggerRule":"all_done","python":"import tempfile; tempfile.mkstemp(); print('clean')"}]
        d={"image":"python:3.12-slim","workers":1,"podTemplate":{"spec":{"terminationGracePeriodSeconds":1}}}
        runs[name]=ns.start(ns.workflow(name,{"defaults":d,"tasks":tasks}))
    for name,run in runs.items():
        try: s=ns.finished(run,timeout=100)["status"]
        except Exception as e: s=ns.status(run); print("STUCK",s)
        print("==",name,s.get("workersStarted"),s.get("withoutWorkers"),{k:(t["phase"],t.get("attempt"),t.get("reason"),t.get("exitCode"),t.get("message","")[:160]) for k,t in s["tasks"].items()})
        if name in ("devstd","pyint","bareint","pydaemon","flood","killgroup"):
            r=ns.tidemill("logs",run,check=False); print(len(r.stdout),repr(r.stdout[-500:]),r.stderr[-300:])
    ns.wait(lambda: all(p["status"]["phase"] in ("Succeeded","Failed") for p in ns.list("pods")),"idle",60)

def test_user(ns):
    ns.apply({"apiVersion": "tidemill.dev/v1", "kind": "Pool", "metadata": {"name": "db"}, "spec": {"slots": 1}})
    run=ns.start(ns.workflow("hint",{"tasks":[{"name":"i","image":"busybox:1.36","forEach":"range(9)|list","shell":"true"}]}))
    ns.finished(run); say(ns,"status",run); say(ns,"why",run)
    run=ns.start(ns.workflow("w",{"defaults":{"image":"busybox:1.36","workers":2},"tasks":[
      {"name":"i","forEach":"range(500)|list","shell":"echo i {{ item }} a {{ attempt }}; case {{ item }}.{{ attempt }} in 100.1|200.1) sleep 600;; 50.1) exit 1;; esac"},
      {"name":"ask","wait":{"approval":{}}}]}))
    ns.reaches(run,"i","Running"); time.sleep(8)
    say(ns,"status",run); say(ns,"why",run); say(ns,"why",run,"i[400]"); say(ns,"logs",run,"i[100]"); say(ns,"logs",run,"i[400]")
    say(ns,"rerun",run,"i[100]"); say(ns,"mark",run,"i[200]","succeeded"); time.sleep(6); say(ns,"rerun",run,"i[50]"); time.sleep(4)
    say(ns,"status",run); say(ns,"status",run,"i[100]");  say(ns,"status",run,"i[50]"); say(ns,"logs",run,"i[50]","--attempt=1")
    ns.wait(lambda: all(p["status"]["phase"] in ("Succeeded","Failed") for p in ns.list("pods")),"idle",60)
    say(ns,"cancel",run); print(ns.finished(run)["status"]["tasks"])
    print(ns.kubectl("get","jobs","-l","tidemill.dev/worker").stdout)
    run=ns.start(ns.workflow("p",{"defaults":{"image":"busybox:1.36","workers":3},"tasks":[{"name":"i","pool":"db","forEach":"range(30)|list","shell":"true"}]}))
    s=ns.finished(run)["status"]; print(s["phase"],s["workersStarted"],s["startedAt"],s["finishedAt"]); time.sleep(3); print(ns.get("pool","db")["status"])
