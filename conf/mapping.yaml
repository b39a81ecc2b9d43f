# For `medcode ingest table`. On the left are medcode's names, and on the right your columns.
name: ehr
patients:
  table: main.ehr.patients
  patient_id: mrn
  sex: sex
  born_at: birth_date
encounters:
  table: main.ehr.stays
  encounter_id: stay_id
  patient_id: mrn
  started_at: admitted
  ended_at: discharged
  encounter_class: {column: stay_type, values: {day case: outpatient}}
  service: department
  payer: insurer
  discharge_status: disposition
notes:
  table: main.ehr.notes
  note_id: note_id
  encounter_id: stay_id
  patient_id: mrn
  category: note_type
  written_at: signed
  updated_at: last_edited
  text: body
  retracted: {column: state, values: [deleted, entered-in-error]}
billed_codes:
  table: main.ehr.final_codes
  encounter_id: stay_id
  code: code
  rank: line
  poa: present_on_admission
  system: {column: code_set, values: {DX10: ICD10CM, PX10: ICD10PCS, CPT: skip}}
