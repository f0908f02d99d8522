"""The words that error messages are made of. A word outside this list may be somebody's name.

Most were found by counting: they occur in the messages of at least five of sixteen compilers,
runtimes and tools. One form of a word stands for all its inflections.
"""

VOCABULARY = """
abbreviation able abort about above absent absolute abstract accept acceptable access accessible
account ack acquire across action active actual actually add additional addr address adjust affect
after again against age agent aggregate agree algorithm alias aliases align alignment all alloc
allocate allocation allocator allow alphanumeric already also alt alternate alternative although
always ambiguous among amount analysis analyze anchor and annotation anonymous another any anymore
anything anyway api appear append application apply appropriate arbitrary architecture archive are
arg argument arithmetic around array ascii asked assertion assign assignment associated assume
async attach attempt attr attribute authentication authority auto automatic automatically available
avoid aware back background backslash backtrace backward bad balance bare base basic basis because
become been before begin behavior behind being belong below best better between beyond big billing
binary bind bits blob block body bool boolean borrow both bottom bound boundary brace bracket
branch break broken bucket buffer bug build built builtin bundle busy but byte bytecode cache
calculate call callable callback caller can cancel candidate cannot canonical capabilities capacity
capture case cast catch category caught cause cell cert certificate chain challenge change channel
char character chart check checksum child children chmod choice choose chosen chunk cipher circular
clash class clause clean cleanly cleanup clear client clock clone close closure cluster cmd code
coerced collation collect collection colon column combination combine come comma command comment
commit common compare comparison compatibility compatible compilation compile compiler complete
complex component compose compress compression compute concat concatenate concurrent condition
conditional config configuration configure conflict conform connect connection consider consistency
consistent const constant constraint construct construction constructor contact contain container
content context contiguous continuation continue control conversion convert cookie cookies
coordinates copy copyright core correct correctly correspond corrupt could count counter cpu crash
create creation credential critical crypto current currently curve custom cycle daemon data
database date datetime day dead deadlock debug decimal declaration declare decode decoder
decompress decompression decrypt decryption deep def default deferred define definition deflate
delayed delete delimiter denied depend dependency dependent deploy deployment deprecated depth
derived description descriptor deserialize desired dest destination destroy destructor detach
detail detect determine device diagnostic dict dictionary did diff differ difference different
digest digit dir direct direction directive directly directory dirty disable disconnect disk
dispatcher display distance distinct divide division dns document does doing domain done double
down download drift driver drop due dump duplicate duplication duration during dynamic dynamically
each earlier early echo edge edit effect effective either element else embed embedded emit empty
enable encode encoder encountered encrypted encryption end endpoint engine enough ensure enter
entire entity entropy entry enum env environment eof epoch equal equivalent err errno error escape
establish eval evaluate even event everything exact exactly exceed exceeds except exception exclude
exclusive exec executable execute execution exhausted exist exit expand expansion expect
experimental expire expiry explicit explicitly exponent export expose expr expression extend
extension external extra extract fail failure fall fallback false family far fatal fault feature
fetch few fewer field figure file filename filesystem filter final finalize find fingerprint finish
finite first fit fix fixture flag float flow flush follow for forbidden force foreign forget forgot
fork form format forward found four fraction fragment frame free from full fully function
functionality further future garbage gateway gave general generate generation generator generic get
gid give given global going good got grant graph greater group grow guaranteed guard had handle
handler handshake happen hard hardware has hash have head header heap held help here hex
hexadecimal hidden high hint history hit hold hook host hostname hour how however http huge
identification identifier identify identity idle ignore illegal image immediate immediately
immutable implement implementation implicit implicitly implied import important impossible
inaccessible include incoming incompatible incomplete inconsistent incorrect incorrectly increase
increment indent indentation index indicate indicator indices individual infer infinite info
information inherit init initial initialised initialization initialize initializer inline inner
input insecure insert inside inspect install instance instantiating instead instruction
insufficient int integer integrity intended interactive interface internal interpret interval into
invalid invalidate inverse invocation invoked ioctl irrecoverable iso issue issuer item iterate
iteration iterator its itself job join json jump just keep keepalive kernel key keyword kind know
known label language large larger last late later layer layout lazy lead leaf least left legacy len
length less letter level library license lifetime like likely limit line link lint list listen
listener literal little live load loader local locally locate location lock lockfile log logger
logic login long longer look lookup loop loss low lower mac machine macro made magic major make
malformed malloc manager mandatory manifest manual manually many map mark marker mask match math
max maximum may maybe mean meaningful meant mechanism member memory merge message met metadata
method middle might migrate migration mime min minimum minute mismatch missed mix mmap mode
modification modifier modify module modulus month more most mount move much multi multibyte
multipart multiple must mutable mutate mutually naive name namespace nan native near necessary need
negation negative neither nested network never new newer newline newly next nil node non nonce
nonzero nor normal not notation nothing notice notification notify now nul nullable number numeric
object obsolete obtain occur octal octet off offset old older omitted once one only opcode open
operand operating operation operator optimization optimize option optional order origin original
orphan other otherwise our out outdated outer outgoing output outside over overflow overlap
overload overridden override overwrite own owner ownership pack package packet padding page pair
panic parallel param parameter parent parentheses parenthesis parse parser part partial partially
particular pass passphrase password past path pathname pattern pause payload peer pem pending per
percentage perform perhaps permission permit phase phrase pid ping pinned pipe pipeline place
placeholder plain platform please plugin plus pod point pointer policy poll pool port portable
position positional positive posix possible possibly post potentially power pre precede precision
predicate prediction preferred prefix prepare present prevent previous previously primary prime
primitive print prior priority private privilege probably problem process processor produce product
profile program progress prompt propagate proper properly property protecting protection protocol
provide provider proxy ptr public publish pull purpose push put qualified qualifier query queue
quota quote raise ran random range rate rather raw reach reachable read readable reader ready real
reason rebase receive receiver recent recipient recognized recommended record recover recovery
recursion recursive recursively redirect redirection reduced ref refer reference refresh refuse
regex regexp region register registration registry regular rejected related relation relative
release relevant remain remote removal remove rename render renegotiation repeat replace
replacement replay report repository represent representation request require reseed reserved reset
resize resolution resolve resolver resource response rest restart restore restricted restrictions
result resume retrieve retry return reuse reverse revocation revoked rewind right role rollback
root rotate routine row rule run runtime safe safety said salt same satisfy save scalar scan
schedule scheduler schema scheme scope script search second secret section secure security see seed
seek seem seen segment segmentation select selection selector self semicolon send sender sense sent
sentinel separator sequence serialization serialize server service session set setter settings
setup shallow shape share shell shift short shorthand should show shutdown side sign signal
signature signer simple simply since single site size skip slash sleep slice slot slow small
smaller snapshot socket some something sort source space sparse spawn spec special specific
specification specifier specify split square ssl stable stack stage stale stamp standalone standard
start startup stash stat statement static statically statistics status std stderr stdin stdio
stdout step still stop storage store str strategy stream strict strings strip struct structure
stuck style subcommand subject subscript subscription subset subtype success successful
successfully such sufficient suffix suitable suite sum super supply support suppress sure surrogate
surrounding suspend swap switch symbol symbolic symlink symmetric sync syntax syscall system tab
table tag tail take taken target task tcp tell temp template temporary tensor term terminal
terminate termination terminator test text than that the their them then there therefore these they
third this those though thread three threshold throttle through throw thus time timeout timer
timestamp timezone tls together token too took top total touch trace tracked trailer trailing
transaction transfer transition translate translation transparency transport treat tree tried
trigger true truncate trust try tuple turn twice two type typically typo uid unable unary
unauthorized unavailable unbound unclosed undeclared undefined under underflow underlying
underscore understand unexpected unexpectedly unfinished unhandled unhealthy unicode uninitialized
unique unit universal unknown unless unload unmerged unmet unnamed unpack unqualified unreachable
unrecognized unresolved unsafe unset unsigned unspecified unstaged unsupported unterminated until
untracked untrusted unused unwrap update upgrade upload upper upstream uri url usable usage use
used useful user username using usually valid validate validation value var variable variadic
variant vector verbatim verbose verification verify version very via view violate violation virtual
visibility visible void volume vtable wait walk want warn warnings was watch way weak week well
were what wheel when where whether which while whitespace whole whose wide width wildcard will
window with within without word work worker workspace would wrap wrapper writable write writeable
writer written wrong year yet yield you your zero zip zone
"""
